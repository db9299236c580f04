#include "recorder/scan/foreign_heap.h"

#include <string.h>

#include "recorder/accounting/heap/blocks.h"
#include "recorder/accounting/heap/mappings.h"
#include "recorder/accounting/heap/pools.h"
#include "recorder/scan/spans.h"

typedef struct {
    uint64_t start, end;
} UsableBytes;

struct ForeignHeap {
    ProcessHeap *heap;
    GArray *blocks; /* UsableBytes, by address */
};

/* A program may use all that malloc_usable_size() grants. These allocators have at least four
 * sizes between one power of two and the next. */
static uint64_t usable_size(uint64_t size)
{
    const uint64_t step = MAX((UINT64_C(1) << g_bit_storage(size)) / 8, 16);

    return (MAX(size, 1) + step - 1) / step * step;
}

static void add_block(Block *block, void *blocks)
{
    const UsableBytes bytes = { block->address, block->address + usable_size(block_size(block)) };

    g_array_append_val(blocks, bytes);
}

ForeignHeap *foreign_heap_new(ProcessHeap *heap)
{
    ForeignHeap *foreign = g_new(ForeignHeap, 1);
    GArray *blocks = g_array_new(false, false, sizeof(UsableBytes));

    block_table_foreach(process_heap_blocks(heap), add_block, blocks);
    g_array_sort(blocks, span_by_start);
    for (guint i = 1; i < blocks->len; i++) {
        UsableBytes *pair = &g_array_index(blocks, UsableBytes, i - 1);

        pair[0].end = MIN(pair[0].end, pair[1].start);
    }
    *foreign = (ForeignHeap){ heap, blocks };
    return foreign;
}

void foreign_heap_free(ForeignHeap *foreign)
{
    g_array_unref(foreign->blocks);
    g_free(foreign);
}

uint64_t foreign_heap_block_at(const ForeignHeap *foreign, uint64_t address)
{
    const UsableBytes *block = span_at(foreign->blocks, address);

    return block ? block->start : 0;
}

static int compare_to_mapping(const void *mapping, const void *block)
{
    return -span_compare_address(&((const UsableBytes *)block)->start, mapping);
}

/* An allocator that has blocks below the program break got that memory by sbrk. */
static bool owns_break(const ForeignHeap *foreign, const Mapping *mapping)
{
    return mapping && strcmp(mapping->path, "[heap]") == 0 && foreign->blocks->len &&
           bsearch(mapping, foreign->blocks->data, foreign->blocks->len, sizeof(UsableBytes),
                   compare_to_mapping);
}

bool foreign_heap_is_dead_space(const ForeignHeap *foreign, const Mapping *mapping,
                                uint64_t address)
{
    const HeapMapping *mapped = heap_mappings_find(foreign->heap, address);

    return (mapped ? mapped->is_host_mallocs : owns_break(foreign, mapping)) &&
           !heap_pools_is_backing(foreign->heap, address);
}
