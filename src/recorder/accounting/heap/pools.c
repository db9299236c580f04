#include "recorder/accounting/heap/mappings.h"
#include "recorder/accounting/heap/pool_table.h"
#include "recorder/accounting/heap/ranges.h"
#include "symbols/bisect.h"

struct Pool {
    uint64_t id;
    PoolKind kind;
    uint32_t first; /* of its list of PoolBlock */
    bool was_reset;
    bool is_recent; /* it was created after the process loaded its first plugin */
    Pool *parent;
    GQueue children;
    GList sibling; /* its link in its parent's `children` */
};

static PoolTable *table_of(ProcessHeap *heap)
{
    if (G_UNLIKELY(!heap->pools)) {
        heap->pools = g_new0(PoolTable, 1);
        heap->pools->pools = g_hash_table_new_full(NULL, NULL, NULL, g_free);
        heap->pools->blocks = g_array_set_size(g_array_new(false, true, sizeof(PoolBlock)), 1);
        backing_index_init(heap);
    }
    return heap->pools;
}

void heap_pools_clear(ProcessHeap *heap)
{
    PoolTable *table = g_steal_pointer(&heap->pools);

    if (!table)
        return;
    g_hash_table_unref(table->pools);
    g_tree_unref(table->backings);
    g_array_unref(table->blocks);
    g_clear_pointer(&table->sorted, g_array_unref);
    block_table_clear(&table->index);
    g_free(table);
}

/* Adds the pool if it is new, as are those that were created before a fork or the recording. */
static Pool *pool_of(PoolTable *table, uint64_t id, PoolKind kind)
{
    Pool *pool = table->latest_pool;

    if (!pool || pool->id != id)
        pool = g_hash_table_lookup(table->pools, (void *)id);
    if (!pool) {
        pool = g_new(Pool, 1);
        *pool = (Pool){ id, kind, .sibling = { pool } };
        g_hash_table_insert(table->pools, (void *)id, pool);
    }
    return table->latest_pool = pool;
}

static inline void list_push(PoolTable *table, int list, uint32_t *first, uint32_t index)
{
    pool_block_at(table, index)->links[list].previous = 0;
    pool_block_at(table, index)->links[list].next = *first;
    pool_block_at(table, *first)->links[list].previous = index;
    *first = index;
}

static inline void list_remove(PoolTable *table, int list, uint32_t *first, const PoolBlock *block)
{
    const uint32_t previous = block->links[list].previous, next = block->links[list].next;

    pool_block_at(table, next)->links[list].previous = previous;
    *(previous ? &pool_block_at(table, previous)->links[list].next : first) = next;
}

/* `history` is that of the thread that frees this one block, or NULL. False if there is none. */
static bool end_block(HeapAccounting *accounting, ProcessHeap *heap, uint64_t address,
                      HeapHistory *history)
{
    PoolTable *table = heap->pools;
    Block entry, block;

    if (!block_table_take(&table->index, address, &entry))
        return false;

    PoolBlock *ended = pool_block_at(table, entry.site);
    if (block_table_take(&heap->blocks, address, &block)) {
        const bool temporary =
            history && address == history->allocated && !accounting->options.heap_sample;
        const Amount amount = subtract_block(accounting, heap, &block, temporary);

        if (!ended->backing)
            heap->footprint -= footprint_of(amount);
        if (history) {
            history->freed_from_pool = block;
            history->pool = ended->pool->id;
        }
    }
    list_remove(table, LIST_OF_POOL, &ended->pool->first, ended);
    if (ended->backing) {
        list_remove(table, LIST_OF_BACKING, &ended->backing->first, ended);
        if (!ended->backing->first)
            backing_release(heap, ended->backing);
    }
    *ended = (PoolBlock){ .links[LIST_OF_POOL].next = table->vacant };
    table->vacant = entry.site;
    if (G_UNLIKELY(table->sorted))
        g_clear_pointer(&table->sorted, g_array_unref);
    return true;
}

static uint32_t take_vacant(PoolTable *table)
{
    const uint32_t index = table->vacant;

    if (!index)
        return g_array_set_size(table->blocks, table->blocks->len + 1)->len - 1;
    table->vacant = pool_block_at(table, index)->links[LIST_OF_POOL].next;
    return index;
}

static Amount begin_block(HeapAccounting *accounting, ProcessHeap *heap, Pool *pool, Block block)
{
    PoolTable *table = heap->pools;
    Block *entry = block_table_claim(&table->index, block.address);

    if (G_UNLIKELY(entry->address)) {
        end_block(accounting, heap, block.address, NULL);
        entry = block_table_claim(&table->index, block.address);
    }

    Backing *backing = backing_acquire(accounting, heap, block.address, pool->kind);
    const uint32_t index = take_vacant(table);
    *entry = (Block){ block.address, .site = index };
    *pool_block_at(table, index) =
        (PoolBlock){ block.address, pool, backing, .round = table->rounds };
    list_push(table, LIST_OF_POOL, &pool->first, index);
    if (backing)
        list_push(table, LIST_OF_BACKING, &backing->first, index);
    if (G_UNLIKELY(table->sorted))
        g_clear_pointer(&table->sorted, g_array_unref);

    const Amount amount = add_block(accounting, heap, block);
    if (!backing)
        grow_footprint(heap, amount);
    return amount;
}

static void allocate(HeapAccounting *accounting, ProcessHeap *heap, const PoolChange *change,
                     uint64_t pool)
{
    const Block block = { change->address, change->size >> 32, 0, (uint32_t)change->size,
                          change->site.value };

    change->history->allocated = change->address;
    if (!block.address || !block.site ||
        (!site_of(heap, &block)->plugin_level && !accounting->options.track_unselected))
        return;

    const Amount amount =
        begin_block(accounting, heap, pool_of(heap->pools, pool, change->kind), block);
    site_of(heap, &block)->allocated.objects += amount.objects;
    site_of(heap, &block)->allocated.bytes += amount.bytes;
}

static void clear_pool(HeapAccounting *accounting, ProcessHeap *heap, Pool *pool)
{
    while (pool->first)
        end_block(accounting, heap, pool_block_at(heap->pools, pool->first)->address, NULL);
    pool->was_reset = true;
}

/* A parent that is the pool's own descendant, which only a missed event can cause, is ignored. */
static void set_parent(Pool *pool, Pool *parent)
{
    if (pool->parent)
        g_queue_unlink(&pool->parent->children, &pool->sibling);
    pool->parent = parent == pool ? NULL : parent;
    for (const Pool *above = pool->children.length ? parent : NULL; above && pool->parent;
         above = above->parent)
        if (above == pool)
            pool->parent = NULL;
    if (pool->parent)
        g_queue_push_head_link(&parent->children, &pool->sibling);
}

/* `pool` has no children. */
static void remove_pool(HeapAccounting *accounting, ProcessHeap *heap, Pool *pool)
{
    clear_pool(accounting, heap, pool);
    set_parent(pool, NULL);
    heap->pools->latest_pool = NULL;
    g_hash_table_remove(heap->pools->pools, (void *)pool->id);
}

/* Neither of these two recurses, since the host decides how deep pools nest. */
static void destroy_children(HeapAccounting *accounting, ProcessHeap *heap, Pool *top)
{
    for (Pool *pool = top, *parent; top->children.length; pool = parent) {
        while (pool->children.length)
            pool = pool->children.head->data;
        parent = pool->parent;
        remove_pool(accounting, heap, pool);
    }
}

static void clear_descendants(HeapAccounting *accounting, ProcessHeap *heap, Pool *top)
{
    g_autoptr(GPtrArray) pools = g_ptr_array_new();

    g_ptr_array_add(pools, top);
    for (guint i = 0; i < pools->len; i++)
        for (GList *child = ((Pool *)pools->pdata[i])->children.head; child; child = child->next) {
            clear_pool(accounting, heap, child->data);
            g_ptr_array_add(pools, child->data);
        }
}

static void change_pool(HeapAccounting *accounting, ProcessHeap *heap, const PoolChange *change)
{
    const PoolAction action = change->action;
    Pool *pool = pool_of(heap->pools, change->pool, change->kind);

    change->history->allocated = 0;
    heap->pools->rounds += action != POOL_CREATED && action != POOL_REPARENTED;
    if (action == POOL_CHILDREN_CLEARED)
        clear_descendants(accounting, heap, pool);
    /* A new pool at an old one's address proves that the old one is gone. */
    if (action == POOL_CREATED || action == POOL_RESET || action == POOL_DESTROYED ||
        action == POOL_CHILDREN_DESTROYED)
        destroy_children(accounting, heap, pool);
    if (action == POOL_CREATED || action == POOL_RESET || action == POOL_CLEARED)
        clear_pool(accounting, heap, pool);
    if (action == POOL_CREATED) {
        pool->was_reset = false;
        pool->is_recent = heap->process->has_loaded_plugin;
    }
    if (action == POOL_CREATED || action == POOL_REPARENTED)
        set_parent(pool,
                   change->address ? pool_of(heap->pools, change->address, change->kind) : NULL);
    if (action == POOL_DESTROYED) {
        accounting->is_shutting_down = !pool->parent && !pool->is_recent;
        remove_pool(accounting, heap, pool);
        accounting->is_shutting_down = false;
    }
}

static void free_block(HeapAccounting *accounting, ProcessHeap *heap, const PoolChange *change)
{
    HeapHistory *history = change->history;

    history->freed_from_pool.address = 0;
    if (!end_block(accounting, heap, change->address, history) ||
        (change->kind != POOL_KIND_CUSTOM && change->kind != POOL_KIND_OVERLAY))
        return;

    /* The API has no call that destroys a pool, so an empty one is forgotten. */
    Pool *pool = pool_of(heap->pools, history->pool, change->kind);
    if (!pool->first && !pool->children.length)
        remove_pool(accounting, heap, pool);
}

void heap_pools_apply(HeapAccounting *accounting, ProcessHeap *heap, const PoolChange *change)
{
    PoolTable *table = table_of(heap);
    HeapHistory *history = change->history;
    Block freed = history->freed_from_pool;

    if (change->kind >= POOL_KIND_COUNT)
        return;
    switch (change->action) {
    case POOL_ALLOCATED:
        allocate(accounting, heap, change, change->pool);
        break;
    case POOL_FREED:
        free_block(accounting, heap, change);
        break;
    case POOL_RESIZED:
        /* Without its pool, the block's end would be missed. */
        if (freed.address)
            allocate(accounting, heap, change, history->pool);
        break;
    case POOL_NOT_FREED:
        freed.mark = 0;
        history->freed_from_pool.address = 0;
        if (freed.address && freed.site < heap->sites.sites->len && site_of(heap, &freed)->thread)
            begin_block(accounting, heap, pool_of(table, history->pool, change->kind), freed);
        break;
    case POOL_CREATED:
    case POOL_REPARENTED:
    case POOL_CLEARED:
    case POOL_RESET:
    case POOL_DESTROYED:
    case POOL_CHILDREN_CLEARED:
    case POOL_CHILDREN_DESTROYED:
        change_pool(accounting, heap, change);
        break;
    default:
        break;
    }
}

void heap_pools_malloced(ProcessHeap *heap, const Block *block, bool for_pool)
{
    backing_index_add(table_of(heap), block, for_pool);
}

void heap_pools_freeing(HeapAccounting *accounting, ProcessHeap *heap, uint64_t address)
{
    PoolTable *table = heap->pools;

    /* The first block of backing memory that is not known, as after a fork. */
    end_block(accounting, heap, address, NULL);

    Backing *backing = g_tree_lookup(table->backings, (void *)address);
    if (!backing || backing->is_mapping)
        return;
    while (backing->first)
        end_block(accounting, heap, pool_block_at(table, backing->first)->address, NULL);
    backing_index_remove(table, backing);
}

/* Takes the live blocks out of `backing`. Those outside the range go on, in what is left of it. */
static void split_mapping(HeapAccounting *accounting, ProcessHeap *heap, Backing *backing,
                          uint64_t start, uint64_t end)
{
    PoolTable *table = heap->pools;
    const Backing whole = *backing;
    Backing *below = NULL, *above = NULL;

    for (uint32_t index = backing->first, next; index; index = next) {
        const PoolBlock *block = pool_block_at(table, index);

        next = block->links[LIST_OF_BACKING].next;
        if (block->address >= start && block->address < end)
            end_block(accounting, heap, block->address, NULL);
    }

    uint32_t survivor = backing->first;
    backing_index_remove(table, backing);
    for (uint32_t next; survivor; survivor = next) {
        PoolBlock *block = pool_block_at(table, survivor);
        const bool is_below = block->address < start;
        Backing **part = is_below ? &below : &above;

        if (!*part) {
            *part = g_memdup2(&whole, sizeof whole);
            (*part)->first = 0;
            *(is_below ? &(*part)->end : &(*part)->start) = is_below ? start : end;
            g_tree_insert(table->backings, (void *)(*part)->start, *part);
        }
        next = block->links[LIST_OF_BACKING].next;
        block->backing = *part;
        list_push(table, LIST_OF_BACKING, &(*part)->first, survivor);
    }
}

void heap_pools_unmapped(HeapAccounting *accounting, ProcessHeap *heap, uint64_t start,
                         uint64_t end)
{
    uint64_t below = end;

    for (Backing *backing;
         (backing = range_tree_last_below(heap->pools->backings, below)) && backing->end > start;) {
        below = backing->start;
        if (backing->is_mapping)
            split_mapping(accounting, heap, backing, start, end);
    }
}

void heap_pools_unloaded(HeapAccounting *accounting, ProcessHeap *heap, const Module *module,
                         uint64_t start, uint64_t end)
{
    PoolTable *table = heap->pools;

    for (uint32_t index = 1; table && index < table->blocks->len; index++) {
        const PoolBlock *block = pool_block_at(table, index);
        Backing *backing = block->backing;
        const uint64_t address =
            block->address ^
            (block->pool && block->pool->kind == POOL_KIND_OVERLAY ? POOL_OVERLAY_BIT : 0);

        if (address >= start && address < end) {
            end_block(accounting, heap, block->address, NULL);
        } else if (backing && backing->first == index && backing->kind == POOL_KIND_CUSTOM) {
            const HeapMapping *mapping = heap_mappings_find(heap, backing->start);
            const SiteId site =
                backing->is_mapping && mapping ? mapping->site : (SiteId){ backing->block.site };

            backing->is_orphaned |=
                stacks_plugin(accounting->stacks, site_at(&heap->sites, site)->stack) == module;
        }
    }
}

bool heap_pools_will_free(const ProcessHeap *heap, uint64_t block)
{
    const Block *entry = heap->pools ? block_table_find(&heap->pools->index, block) : NULL;

    for (const Pool *pool = entry ? pool_block_at(heap->pools, entry->site)->pool : NULL; pool;
         pool = pool->parent)
        if (pool->kind == POOL_KIND_SCOPED && pool->was_reset)
            return true;
    return false;
}

PoolMembership heap_pools_membership(const ProcessHeap *heap, uint64_t block)
{
    const Block *entry = heap->pools ? block_table_find(&heap->pools->index, block) : NULL;
    const PoolBlock *member = entry ? pool_block_at(heap->pools, entry->site) : NULL;

    return member && member->pool->kind == POOL_KIND_SCOPED
               ? (PoolMembership){ member->pool->id, member->pool->is_recent, member->round,
                                   heap->pools->rounds - member->round }
               : (PoolMembership){ 0 };
}

bool heap_pools_use_mapping(const ProcessHeap *heap, uint64_t start, uint64_t end)
{
    for (const Backing *backing;
         heap->pools && (backing = range_tree_last_below(heap->pools->backings, end)) &&
         backing->end > start;
         end = backing->start)
        if (backing->first)
            return true;
    return false;
}

static int by_value(const void *a, const void *b)
{
    const uint64_t one = *(const uint64_t *)a, other = *(const uint64_t *)b;

    return (one > other) - (one < other);
}

static bool is_in_live_block(ProcessHeap *heap, uint64_t address)
{
    PoolTable *table = heap->pools;

    if (!table->sorted) {
        table->sorted = g_array_new(false, false, sizeof(uint64_t));
        for (uint32_t index = 1; index < table->blocks->len; index++)
            if (pool_block_at(table, index)->address)
                g_array_append_val(table->sorted, pool_block_at(table, index)->address);
        g_array_sort(table->sorted, by_value);
    }

    const uint64_t *starts = (const uint64_t *)table->sorted->data;
    const guint next = BISECT(i, 0, table->sorted->len, starts[i] > address);
    const Block *block = next ? block_table_find(&heap->blocks, starts[next - 1]) : NULL;
    return block && address - block->address < block_size(block);
}

bool heap_pools_is_backing(const ProcessHeap *heap, uint64_t address)
{
    const Backing *backing = heap->pools ? backing_at(heap->pools, address) : NULL;

    return backing && !backing->is_mapping;
}

/* The host's pools also hand out memory by ways that are not seen, such as inlined calls, and an
 * arena's header may list its blocks. So their backing memory holds whatever it points to. */
bool heap_pools_is_dead_space(ProcessHeap *heap, uint64_t address)
{
    if (!heap->pools)
        return false;

    const HeapMapping *mapping = heap_mappings_find(heap, address);
    const Backing *backing = backing_at(heap->pools, address);
    const bool sees_all_blocks =
        (mapping && mapping->is_mallocs) ||
        (backing && (backing->kind == POOL_KIND_MALLOC || backing->is_orphaned));

    return sees_all_blocks && !is_in_live_block(heap, address);
}
