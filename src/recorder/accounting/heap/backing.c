/* Finds the malloc block or mapping that a pool's block lies in. The block table is a hash table
 * and cannot say what surrounds an address, so a process that uses pools also gets an ordered
 * index of its larger blocks. */
#include "recorder/accounting/heap/mappings.h"
#include "recorder/accounting/heap/pool_table.h"
#include "recorder/accounting/heap/ranges.h"

enum { SMALLEST_INDEXED = 256, MALLOC_ALIGNMENT = 8 };

static Backing *insert(PoolTable *table, uint64_t start, uint64_t end)
{
    Backing *backing = g_tree_lookup(table->backings, (void *)start);

    if (!backing) {
        backing = g_new0(Backing, 1);
        g_tree_insert(table->backings, (void *)start, backing);
    }
    backing->start = start;
    backing->end = MAX(end, start + 1);
    return backing;
}

void backing_index_add(PoolTable *table, const Block *block, bool always)
{
    if (always || block_size(block) >= SMALLEST_INDEXED)
        insert(table, block->address, block->address + block_size(block));
}

static void add_if_large(Block *block, void *table)
{
    backing_index_add(table, block, false);
}

void backing_index_init(ProcessHeap *heap)
{
    heap->pools->backings = range_tree_new();
    block_table_foreach(&heap->blocks, add_if_large, heap->pools);
}

void backing_index_remove(PoolTable *table, Backing *backing)
{
    if (table->latest_backing == backing)
        table->latest_backing = NULL;
    g_tree_remove(table->backings, (void *)backing->start);
}

static bool contains(const Backing *backing, uint64_t address)
{
    return backing && address >= backing->start && address < backing->end;
}

Backing *backing_at(const PoolTable *table, uint64_t address)
{
    Backing *backing = range_tree_last_below(table->backings, address + 1);

    return contains(backing, address) ? backing : NULL;
}

static Backing *find_small_block(ProcessHeap *heap, uint64_t address)
{
    for (uint64_t start = address / MALLOC_ALIGNMENT * MALLOC_ALIGNMENT;
         start && address - start < SMALLEST_INDEXED; start -= MALLOC_ALIGNMENT) {
        const Block *block = block_table_find(&heap->blocks, start);

        if (!block)
            continue;
        if (address >= start + MAX(block_size(block), 1) ||
            block_table_find(&heap->pools->index, start))
            return NULL;
        return insert(heap->pools, start, start + block_size(block));
    }
    return NULL;
}

static Backing *find_mapping(ProcessHeap *heap, uint64_t address)
{
    const HeapMapping *mapping = heap_mappings_find(heap, address);

    if (!mapping)
        return NULL;
    heap_mappings_give_to_allocator(heap, address);

    Backing *backing = insert(heap->pools, mapping->start, mapping->end);
    backing->is_mapping = true;
    return backing;
}

/* Takes back an allocation that has turned out to be an arena. */
static void uncount(HeapAccounting *accounting, ProcessHeap *heap, Block *block)
{
    const SiteId uncounted = heap_uncounted_site(heap, (SiteId){ block->site });

    if (uncounted.value == block->site)
        return;

    const Amount amount = subtract_block(accounting, heap, block, false);
    Site *old = site_of(heap, block);
    /* In a rotated recording, it may have been counted in an earlier file. */
    if (old->written.allocated.bytes + old->allocated.bytes >= amount.bytes &&
        old->written.allocated.objects + old->allocated.objects >= amount.objects) {
        old->allocated.objects -= amount.objects;
        old->allocated.bytes -= amount.bytes;
    }
    block->site = uncounted.value;
    site_of(heap, block)->live.objects += amount.objects;
    site_of(heap, block)->live.bytes += amount.bytes;
}

Backing *backing_acquire(HeapAccounting *accounting, ProcessHeap *heap, uint64_t address,
                         PoolKind kind)
{
    PoolTable *table = heap->pools;
    Backing *backing = table->latest_backing;

    if (kind == POOL_KIND_OVERLAY)
        return NULL;
    if (!contains(backing, address))
        backing = backing_at(table, address);
    if (!backing && kind == POOL_KIND_CUSTOM)
        backing = find_small_block(heap, address);
    if (!backing && !(backing = find_mapping(heap, address)))
        return NULL;

    table->latest_backing = backing;
    backing->kind = kind;
    if (!backing->first && !backing->is_mapping &&
        block_table_take(&heap->blocks, backing->start, &backing->block)) {
        if (backing->block.mark)
            accounting->marked_freed(accounting->marked_data, heap->process, &backing->block);
        backing->block.mark = 0;
        backing->is_orphaned = false;
        if (!site_of(heap, &backing->block)->uncounted)
            uncount(accounting, heap, &backing->block);
    }
    return backing;
}

void backing_release(ProcessHeap *heap, Backing *backing)
{
    if (backing->block.address)
        *block_table_claim(&heap->blocks, backing->start) = backing->block;
    backing->block.address = 0;
}
