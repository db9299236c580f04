#include "recorder/features/unload/leftovers.h"

#include <string.h>

#include "recorder/features/unload/origin.h"

enum { PAGE = 4096 };

typedef struct {
    uint64_t size;
    uint32_t load;
    unsigned length; /* of the run of growing blocks that it ends */
} Forerunner;

static void free_leftover(void *data)
{
    thread_unref(((Leftover *)data)->thread);
    g_free(data);
}

static Leftover *copy_leftover(const Leftover *leftover)
{
    thread_ref(leftover->thread);
    return g_memdup2(leftover, sizeof *leftover);
}

static int by_address(const void *a, const void *b, void *data)
{
    (void)data;
    return (a > b) - (a < b);
}

Leftovers *leftovers_new(void)
{
    Leftovers *leftovers = g_new(Leftovers, 1);

    *leftovers = (Leftovers){ g_hash_table_new_full(NULL, NULL, NULL, free_leftover),
                              g_tree_new_full(by_address, NULL, NULL, free_leftover),
                              g_hash_table_new(NULL, NULL),
                              g_hash_table_new_full(NULL, NULL, NULL, g_free) };
    return leftovers;
}

void leftovers_free(Leftovers *leftovers)
{
    g_hash_table_unref(leftovers->blocks);
    g_tree_unref(leftovers->mappings);
    g_hash_table_unref(leftovers->last_holders);
    g_hash_table_unref(leftovers->forerunners);
    g_free(leftovers);
}

static void add_mapping(GTree *mappings, Leftover mapping, uint64_t start, uint64_t end)
{
    mapping.start = start;
    mapping.size = end - start;
    if (start < end)
        g_tree_insert(mappings, (void *)start, copy_leftover(&mapping));
}

static Leftover *last_mapping_below(GTree *mappings, uint64_t end)
{
    GTreeNode *above = g_tree_lower_bound(mappings, (void *)end);
    GTreeNode *node = above ? g_tree_node_previous(above) : g_tree_node_last(mappings);

    return node ? g_tree_node_value(node) : NULL;
}

void leftovers_note_unmapped(Audit *audit, uint64_t start, uint64_t size)
{
    GTree *mappings = audit->leftovers->mappings;
    const uint64_t end = (start + size + PAGE - 1) / PAGE * PAGE;

    for (Leftover *old; start < end && (old = last_mapping_below(mappings, end)) &&
                        old->start + old->size > start;) {
        g_tree_steal(mappings, (void *)old->start);
        add_mapping(mappings, *old, old->start, start);
        add_mapping(mappings, *old, end, old->start + old->size);
        free_leftover(old);
    }
}

void leftovers_note_detached(Audit *audit, uint64_t start)
{
    g_tree_remove(audit->leftovers->mappings, (void *)start);
}

void leftovers_note_mapped(Audit *audit, Thread *thread, const AgentNote *note)
{
    const uint64_t start = note->values[0], size = note->values[1];

    leftovers_note_unmapped(audit, start, size);
    if (stacks_plugin(audit->parts->stacks, note->stack))
        add_mapping(audit->leftovers->mappings,
                    (Leftover){ .thread = thread, .stack = note->stack, .is_mapping = true }, start,
                    start + size);
}

static unsigned count_forerunners(const Leftovers *leftovers, const Leftover *block)
{
    const Forerunner *last =
        g_hash_table_lookup(leftovers->forerunners, GUINT_TO_POINTER(block->stack.value));

    return last && last->load < block->charge.load && last->size < block->size ? last->length : 0;
}

bool leftovers_has_grown(const Leftovers *leftovers, const Leftover *block)
{
    return count_forerunners(leftovers, block) >= 2;
}

void leftovers_note_freed(Audit *audit, uint64_t address)
{
    Leftovers *leftovers = audit->leftovers;
    const Leftover *block = g_hash_table_lookup(leftovers->blocks, (void *)address);

    if (!block)
        return;

    const Forerunner last = { block->size, block->charge.load,
                              count_forerunners(leftovers, block) + 1 };
    g_hash_table_insert(leftovers->forerunners, GUINT_TO_POINTER(block->stack.value),
                        g_memdup2(&last, sizeof last));
    g_hash_table_remove(leftovers->blocks, (void *)address);
}

typedef struct {
    Audit *audit;
    const Load *load;
} HolderSearch;

static void note_holder(void *data, uint64_t address, uint64_t value)
{
    const HolderSearch *search = data;
    Audit *audit = search->audit;
    const Module *module = search->load->module;
    const Block *block = block_table_find(process_heap_blocks(audit->process->heap), value);

    if ((!block && !g_tree_lookup(audit->leftovers->mappings, (void *)value)) ||
        g_hash_table_contains(audit->leftovers->last_holders, (void *)value))
        return;

    const char *name = audit_name(audit, module, address - search->load->bias);
    if (!audit_has_symbol(module, address - search->load->bias))
        name = audit_keep(audit, "at %s", name);
    else if (module->plugin == module)
        name = audit_keep(audit, "`%s`", name);
    else
        name = audit_keep(audit, "`%s` in %s", name, basename(module->path));
    g_hash_table_insert(audit->leftovers->last_holders, (void *)value, (char *)name);
}

void leftovers_note_holders(Audit *audit, const Stay *closing)
{
    const Process *process = audit->process;
    g_autoptr(Memory) memory = memory_new(
        &(MemorySource){ process->pid, process->pid, address_space_memory(process->space),
                         audit_word_size(audit), NULL, audit->parts->shared });

    for (guint i = 0; process->heap && i < audit->stays->len; i++) {
        const Load *load = &((const Stay *)audit->stays->pdata[i])->load;
        const ImageFacts *facts = elf_image_facts(load->module->image);
        const WordSink sink = { PAGE, UINT64_C(1) << 47, note_holder,
                                &(HolderSearch){ audit, load } };

        if (facts->nodelete || load->module->plugin != closing->load.module->plugin)
            continue;
        for (const ImageSegment *segment = facts->segments;
             segment < facts->segments + facts->segment_count; segment++)
            if (segment->writable)
                memory_search(memory, load->bias + segment->address,
                              load->bias + segment->address + segment->size, &sink);
    }
}

static void leave(const Departure *departure, Leftover *leftover)
{
    Leftovers *leftovers = departure->audit->leftovers;

    leftover->charge = origin_charge(departure, leftover->stack);
    leftover->departure = departure->audit->departures;
    leftover->head = leftover->stack;
    leftover->holder = g_hash_table_lookup(leftovers->last_holders, (void *)leftover->start);
}

static void claim_block(Block *block, void *data)
{
    const Departure *departure = data;
    const ProcessHeap *heap = departure->audit->process->heap;

    if (block->mark)
        return;

    const StackId stack = process_heap_stack(heap, block);
    const Origin origin = origin_of(departure, stack);
    if (origin == ORIGIN_ELSEWHERE)
        return;

    Leftover leftover = { block->address, block_size(block), process_heap_thread(heap, block),
                          stack,
                          .standing =
                              origin == ORIGIN_THREAD_DATA ? STANDING_INERT : STANDING_UNJUDGED };
    leave(departure, &leftover);
    block->mark = true;
    g_hash_table_insert(departure->audit->leftovers->blocks, (void *)leftover.start,
                        copy_leftover(&leftover));
}

/* What a library that stays has mapped may be its arena, and so it goes on holding blocks. */
static gboolean claim_mapping(void *start, void *value, void *data)
{
    const Departure *departure = data;
    Leftover *mapping = value;
    const Origin origin =
        mapping->charge.plugin ? ORIGIN_ELSEWHERE : origin_of(departure, mapping->stack);

    (void)start;
    if (origin == ORIGIN_OWN || (origin == ORIGIN_ON_BEHALF && !departure->at_exit))
        leave(departure, mapping);
    if (origin == ORIGIN_OWN)
        mapping->standing = STANDING_UNJUDGED;
    return false;
}

void leftovers_claim(const Departure *departure)
{
    Leftovers *leftovers = departure->audit->leftovers;
    ProcessHeap *heap = departure->audit->process->heap;

    if (heap)
        block_table_foreach(process_heap_blocks(heap), claim_block, (void *)departure);
    g_tree_foreach(leftovers->mappings, claim_mapping, (void *)departure);
    leftovers->has_news = true;
    leftovers->latest_load = ((const Stay *)departure->stays->pdata[0])->number;
}

void leftovers_foreach(const Leftovers *leftovers, void (*func)(Leftover *, void *), void *data)
{
    GHashTableIter blocks;
    void *block;

    g_hash_table_iter_init(&blocks, leftovers->blocks);
    while (g_hash_table_iter_next(&blocks, NULL, &block))
        func(block, data);
    for (GTreeNode *node = g_tree_node_first(leftovers->mappings); node;
         node = g_tree_node_next(node))
        func(g_tree_node_value(node), data);
}
