#include "recorder/accounting/heap/mappings.h"

#include "arch/native.h"
#include "recorder/accounting/heap/pools.h"
#include "recorder/accounting/heap/process_heap.h"
#include "recorder/accounting/heap/ranges.h"

struct MappingTable {
    GTree *by_start; /* HeapMapping */
    uint64_t bytes, peak;
};

/* `sign` is 1 or -1. */
static void count(ProcessHeap *heap, const HeapMapping *mapping, int sign)
{
    const int64_t change = sign * (int64_t)(mapping->end - mapping->start);
    Site *site = site_at(&heap->sites, mapping->site);

    heap->mappings->bytes += (uint64_t)change;
    heap->mappings->peak = MAX(heap->mappings->peak, heap->mappings->bytes);
    site->mappings += sign;
    if (!mapping->is_allocators)
        site->mapped += change;
}

static void insert(ProcessHeap *heap, HeapMapping mapping, uint64_t start, uint64_t end)
{
    if (start >= end)
        return;
    mapping.start = start;
    mapping.end = end;
    count(heap, &mapping, 1);
    g_tree_insert(heap->mappings->by_start, (void *)start, g_memdup2(&mapping, sizeof mapping));
}

void heap_mappings_remove(HeapAccounting *accounting, ProcessHeap *heap, uint64_t start,
                          uint64_t end)
{
    end = page_ceil(end);
    if (start >= end)
        return;
    if (heap->pools)
        heap_pools_unmapped(accounting, heap, start, end);
    for (const HeapMapping *found; heap->mappings &&
                                   (found = range_tree_last_below(heap->mappings->by_start, end)) &&
                                   found->end > start;) {
        const HeapMapping old = *found;

        count(heap, &old, -1);
        g_tree_remove(heap->mappings->by_start, (void *)old.start);
        insert(heap, old, old.start, start);
        insert(heap, old, end, old.end);
    }
}

typedef struct {
    uint64_t start, size;
    GArray *addresses;
} BlockRange;

static void list_if_within(Block *block, void *data)
{
    const BlockRange *range = data;

    if (block->address - range->start < range->size)
        g_array_append_vals(range->addresses, &(uint64_t){ block->address }, 1);
}

/* It reads the whole table or tries each address, whichever is less work. */
void heap_mappings_free_blocks(HeapAccounting *accounting, ProcessHeap *heap, uint64_t start,
                               uint64_t size)
{
    enum { ALIGNMENT = 16 };
    g_autoptr(GArray) addresses = g_array_new(false, false, sizeof(uint64_t));
    BlockRange range = { start, size, addresses };
    HeapHistory history = { 0 };

    if (size / ALIGNMENT > heap->blocks.capacity)
        block_table_foreach(&heap->blocks, list_if_within, &range);
    else
        for (uint64_t offset = 0; offset < size; offset += ALIGNMENT)
            if (block_table_find(&heap->blocks, start + offset))
                g_array_append_vals(addresses, &(uint64_t){ start + offset }, 1);
    for (guint i = 0; i < addresses->len; i++)
        heap_accounting_apply(accounting,
                              &(HeapChange){ EVENT_FREED,
                                             .address = g_array_index(addresses, uint64_t, i),
                                             .heap = heap, .history = &history },
                              1);
}

void heap_mappings_add(HeapAccounting *accounting, ProcessHeap *heap, HeapMapping mapping)
{
    if (!heap->mappings) {
        heap->mappings = g_new0(MappingTable, 1);
        heap->mappings->by_start = range_tree_new();
    }
    heap_mappings_remove(accounting, heap, mapping.start, mapping.end);
    insert(heap, mapping, mapping.start, page_ceil(mapping.end));
}

const HeapMapping *heap_mappings_find(const ProcessHeap *heap, uint64_t address)
{
    const HeapMapping *mapping =
        heap->mappings ? range_tree_last_below(heap->mappings->by_start, address + 1) : NULL;

    return mapping && mapping->end > address ? mapping : NULL;
}

void heap_mappings_give_to_allocator(ProcessHeap *heap, uint64_t address)
{
    HeapMapping *mapping = (HeapMapping *)heap_mappings_find(heap, address);

    if (!mapping)
        return;
    count(heap, mapping, -1);
    mapping->is_allocators = true;
    count(heap, mapping, 1);
}

void heap_mappings_foreach(const ProcessHeap *heap, void (*func)(const HeapMapping *, void *),
                           void *data)
{
    for (GTreeNode *node = heap->mappings ? g_tree_node_first(heap->mappings->by_start) : NULL;
         node; node = g_tree_node_next(node))
        func(g_tree_node_value(node), data);
}

uint64_t heap_mappings_peak(const ProcessHeap *heap)
{
    return heap->mappings ? heap->mappings->peak : 0;
}

void heap_mappings_clear(ProcessHeap *heap)
{
    if (heap->mappings)
        g_tree_unref(heap->mappings->by_start);
    g_clear_pointer(&heap->mappings, g_free);
}
