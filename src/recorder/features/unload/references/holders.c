#include "recorder/features/unload/references/holders.h"

#include "recorder/accounting/heap/mappings.h"
#include "recorder/accounting/heap/pools.h"
#include "recorder/scan/foreign_heap.h"
#include "recorder/scan/whole_search.h"

enum {
    HEAD_BYTES = 1024, /* of an object: where its pointers to its parts are looked for */
    /* A higher count marks an immortal object, or is no count any more. */
    HIGHEST_COUNT = 1 << 29,
};

/* An object, or a block that one points to. */
typedef struct {
    uint64_t start, end;
    const CountedObject *object; /* NULL for a part */
    uint64_t whole;              /* for a part: the object that points to it */
    uint64_t pointers;           /* to it, other than those from itself and those counted below */
    uint64_t back_pointers;      /* in a part, to its whole */
} Target;

typedef struct {
    const ProcessCheck *check;
    GHashTable *targets; /* start -> Target */
    GTree *ordered;      /* the same */
    uint64_t low, high;
    uint64_t whole;      /* whose parts are being added */
    ForeignHeap *blocks; /* all that are live, in order; NULL until it is needed */
    uint64_t page;       /* that was last looked at */
    bool page_has_block;
} HolderCount;

static int by_address(const void *a, const void *b)
{
    return (a > b) - (a < b);
}

static void add_target(HolderCount *count, uint64_t start, const CountedObject *object)
{
    const Block *block = check_block_at(count->check, start);

    if ((!block && !object) || g_hash_table_contains(count->targets, (void *)start))
        return;

    Target *target = g_new(Target, 1);
    *target = (Target){ start, start + (block ? block_size(block) : 0), object, count->whole };
    g_hash_table_insert(count->targets, (void *)start, target);
    g_tree_insert(count->ordered, (void *)start, target);
    count->low = MIN(count->low, start);
    count->high = MAX(count->high, MAX(target->end, start + 1));
}

static void add_part(void *count, uint64_t address, uint64_t value)
{
    (void)address;
    add_target(count, value, NULL);
}

static Target *target_around(const HolderCount *count, uint64_t address)
{
    GTreeNode *above = g_tree_upper_bound(count->ordered, (void *)address);
    GTreeNode *node = above ? g_tree_node_previous(above) : g_tree_node_last(count->ordered);
    Target *target = node ? g_tree_node_value(node) : NULL;

    return target && address < target->end ? target : NULL;
}

static bool is_handle(const Target *target)
{
    return target->object && target->object->scheme->style == REFERENCES_HANDLES;
}

/* Where counts are inline, a plugin that keeps a string for its text may point only to the text. */
static Target *target_of(const HolderCount *count, uint64_t pointer)
{
    Target *exact = g_hash_table_lookup(count->targets, (void *)pointer);
    Target *target = exact ?: target_around(count, pointer);
    Target *whole = target && !target->object
                        ? g_hash_table_lookup(count->targets, (void *)target->whole)
                        : target;

    return whole && whole->object->scheme->style == REFERENCES_INLINE ? whole : exact;
}

static bool page_has_block(HolderCount *count, uint64_t address)
{
    const uint64_t page = page_floor(address);

    if (page != count->page) {
        count->page = page;
        count->page_has_block = false;
        for (uint64_t at = page; at < page + PAGE_BYTES && !count->page_has_block;
             at += check_word_size(count->check))
            count->page_has_block = check_block_at(count->check, at);
    }
    return count->page_has_block;
}

/* Freed blocks and the allocator's caches are full of addresses that hold nothing. */
static bool is_free_space(HolderCount *count, uint64_t address)
{
    const Process *process = count->check->process;

    if (!process->heap || heap_pools_is_backing(process->heap, address) ||
        address_space_load_at(process->space, address))
        return false;

    const HeapMapping *mapping = heap_mappings_find(process->heap, address);
    if (!(mapping && mapping->is_host_mallocs) && !page_has_block(count, address))
        return false;
    if (!count->blocks)
        count->blocks = foreign_heap_new(process->heap);
    return !foreign_heap_block_at(count->blocks, address);
}

static void count_pointer(void *data, uint64_t address, uint64_t value)
{
    HolderCount *count = data;
    Target *target = target_of(count, value);
    Target *source = target ? target_around(count, address) : NULL;

    /* A runtime chains its handles together. */
    if (!target || (source && (source == target || source->start == target->whole ||
                               (is_handle(source) && is_handle(target)))))
        return;
    if (is_free_space(count, address))
        return;
    if (source && source->whole == value)
        source->back_pointers++;
    else
        target->pointers++;
}

/* A part's pointer to its whole counts only if something else leads to the part. */
static void add_back_pointers(const HolderCount *count)
{
    const Target *part;

    FOR_EACH_VALUE(part, count->targets)
        if (part->back_pointers && part->pointers)
            ((Target *)g_hash_table_lookup(count->targets, (void *)part->whole))->pointers +=
                part->back_pointers;
}

/* How many of the object's references may be a plugin's, and have no pointer. */
static uint64_t count_lost(const ProcessCheck *check, MemoryReader *memory,
                           const CountedObject *object, uint64_t pointers)
{
    const uint64_t word = check_word_size(check);
    uint64_t references = object->open;

    if (object->is_in_block && !check_block_at(check, object->address))
        return 0;
    if (object->scheme->style == REFERENCES_INLINE) {
        references = memory_word(memory, object->address);
        /* All the world counts the objects in a module's own data, and not always well. */
        if (references > HIGHEST_COUNT ||
            memory_word(memory, object->address + word) != object->type ||
            address_space_load_at(check->process->space, object->address))
            return 0;
    } else if (object->scheme->count_word) {
        const uint32_t count =
            (uint32_t)memory_word(memory, object->address + object->scheme->count_word * word);

        references = MIN(references, count);
    }
    return MIN(references - MIN(references, pointers), object->open);
}

void holders_judge(const ProcessCheck *check, MemoryReader *memory, const GPtrArray *objects)
{
    g_autoptr(GHashTable) targets = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    g_autoptr(GTree) ordered = g_tree_new(by_address);
    HolderCount count = { check, targets, ordered, UINT64_MAX };

    for (guint i = 0; i < objects->len; i++)
        add_target(&count, ((const CountedObject *)objects->pdata[i])->address, objects->pdata[i]);
    for (guint i = 0; i < objects->len; i++) {
        const CountedObject *object = objects->pdata[i];
        const Target *whole = g_hash_table_lookup(targets, (void *)object->address);

        count.whole = whole->start;
        if (object->scheme->style != REFERENCES_HANDLES)
            memory_search(memory, whole->start, MIN(whole->end, whole->start + HEAD_BYTES),
                          &(WordSink){ PAGE_BYTES, UINT64_C(1) << 48, add_part, &count });
    }
    memory_search_all(memory, &(WordSink){ count.low, count.high, count_pointer, &count });
    add_back_pointers(&count);
    g_clear_pointer(&count.blocks, foreign_heap_free);

    for (guint i = 0; i < objects->len; i++) {
        const CountedObject *object = objects->pdata[i];
        const Target *target = g_hash_table_lookup(targets, (void *)object->address);
        const uint64_t kept = object->open - count_lost(check, memory, object, target->pointers);

        /* No pointer says whose it is, so each hold is given the benefit of all. */
        for (guint j = 0; j < object->holds->len; j++) {
            Hold *hold = &g_array_index(object->holds, Hold, j);

            hold->lost = hold->count - MIN(hold->count, kept);
        }
    }
}

typedef struct {
    const ProcessCheck *check;
    GHashTable *kept;
    void *value;
    GPtrArray *pending; /* Block */
    uint64_t reach;     /* how far into a block a pointer may lead */
} BlockWalk;

static void reach_block(void *data, uint64_t address, uint64_t value)
{
    const BlockWalk *walk = data;
    const ProcessCheck *check = walk->check;
    const uint64_t word = check_word_size(check);
    const Block *block = NULL;

    (void)address;
    for (uint64_t offset = 0; !block && offset <= walk->reach && value % word == 0; offset += word)
        block = check_block_at(check, value - offset);
    if (!block || value - block->address >= block_size(block))
        return;

    void *start = (void *)(uint64_t)block->address;
    if (!g_hash_table_contains(walk->kept, start) &&
        stacks_plugin(check->context->stacks, process_heap_stack(check->process->heap, block))) {
        g_hash_table_insert(walk->kept, start, walk->value);
        g_ptr_array_add(walk->pending, (void *)block);
    }
}

/* An object may lie behind private data or a collector's header. Looking for that takes long, so it
 * is not done for the words of large blocks, which are mostly data. */
void holders_collect_blocks(const ProcessCheck *check, MemoryReader *memory,
                            const CountedObject *object, GHashTable *kept, void *value)
{
    g_autoptr(GPtrArray) pending = g_ptr_array_new();
    BlockWalk walk = { check, kept, value, pending, HEAD_BYTES };

    reach_block(&walk, 0, object->address);
    while (pending->len) {
        const Block *block = g_ptr_array_steal_index(pending, pending->len - 1);

        walk.reach = block_size(block) <= PAGE_BYTES ? HEAD_BYTES : 0;
        memory_search(memory, block->address, block->address + block_size(block),
                      &(WordSink){ PAGE_BYTES, UINT64_C(1) << 48, reach_block, &walk });
    }
}
