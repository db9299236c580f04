/* Hands the live blocks of a process down to the child of a fork. */
#include "recorder/accounting/heap/pool_table.h"

typedef struct {
    const ProcessHeap *heap;
    GArray *blocks;
} Copy;

/* The child would not see the end of a pool's block, since it does not inherit the pools. */
static void copy_block(Block *block, void *data)
{
    const Copy *copy = data;
    const PoolTable *pools = copy->heap->pools;
    Block copied = *block;

    if (pools && block_table_find(&pools->index, block->address))
        return;
    copied.site = site_of(copy->heap, block)->stack.value;
    copied.mark = 0;
    g_array_append_val(copy->blocks, copied);
}

GArray *process_heap_copy_blocks(const ProcessHeap *heap)
{
    Copy copy = { heap, g_array_new(false, false, sizeof(Block)) };

    block_table_foreach(&heap->blocks, copy_block, &copy);
    return copy.blocks;
}

void heap_accounting_inherit(HeapAccounting *accounting, Thread *thread, const GArray *blocks)
{
    ProcessHeap *heap = heap_accounting_heap(accounting, thread->process);

    for (guint i = 0; i < blocks->len; i++) {
        Block block = g_array_index(blocks, Block, i);
        bool is_new;

        block.site =
            site_table_claim(&heap->sites, (SiteKey){ thread, { block.site }, true }, &is_new)
                .value;
        site_of(heap, &block)->is_inherited = true;
        add_block(accounting, heap, block);
    }
}
