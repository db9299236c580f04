#include "recorder/features/api/pools.h"

#include <math.h>

#include "wire/control.h"

/* Tells a pool's first block from its arena, which has the same address. The heap keeps 48 bits
 * of an address, and a process uses 47. */
#define POOL_BIT (UINT64_C(1) << 47)

struct Pools {
    HeapAccounting *heap;
    uint64_t heap_sample;
    GHashTable *blocks; /* pool -> the set of its live blocks */
    HeapHistory history;
};

Pools *pools_new(HeapAccounting *heap, uint64_t heap_sample)
{
    Pools *pools = g_new(Pools, 1);

    *pools = (Pools){ heap, heap_sample,
                      g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_hash_table_unref) };
    return pools;
}

void pools_free(Pools *pools)
{
    g_hash_table_unref(pools->blocks);
    g_free(pools);
}

/* With the chance that the heap's estimates assume. */
static bool is_sampled(uint64_t size, uint64_t heap_sample)
{
    return !heap_sample || g_random_double() < -expm1(-(double)MAX(size, 1) / (double)heap_sample);
}

static void add_block(Pools *pools, Thread *thread, const AgentNote *note, uint64_t address)
{
    void *pool = (void *)note->payload.pool.pool;
    GHashTable *live = g_hash_table_lookup(pools->blocks, pool);
    HeapAccounting *heap = pools->heap;

    if (!note->stack.value || !is_sampled(note->payload.pool.size, pools->heap_sample))
        return;
    if (!live)
        g_hash_table_insert(pools->blocks, pool, live = g_hash_table_new(NULL, NULL));
    g_hash_table_add(live, (void *)address);

    const SiteId site = heap_accounting_site(heap, thread, note->stack, false);
    heap_accounting_apply(heap,
                          &(HeapChange){ EVENT_ALLOCATED, site, address, note->payload.pool.size,
                                         thread->process->heap, &pools->history },
                          1);
}

static void free_block(Pools *pools, Thread *thread, void *block)
{
    HeapAccounting *heap = pools->heap;

    heap_accounting_apply(heap,
                          &(HeapChange){ EVENT_FREED, .address = (uint64_t)block,
                                         .heap = heap_accounting_heap(heap, thread->process),
                                         .history = &pools->history },
                          1);
}

void pools_note(Pools *pools, Thread *thread, const AgentNote *note)
{
    void *pool = (void *)note->payload.pool.pool;
    void *block = (void *)(note->payload.pool.block % POOL_BIT | POOL_BIT);
    GHashTable *live = g_hash_table_lookup(pools->blocks, pool);
    GHashTableIter blocks;

    if (note->kind == NOTE_POOL_ALLOCATED) {
        add_block(pools, thread, note, (uint64_t)block);
    } else if (note->kind == NOTE_POOL_FREED && live && g_hash_table_remove(live, block)) {
        free_block(pools, thread, block);
        if (!g_hash_table_size(live))
            g_hash_table_remove(pools->blocks, pool);
    } else if (note->kind == NOTE_POOL_RESET && live) {
        pools->history.allocated = 0;
        for (g_hash_table_iter_init(&blocks, live); g_hash_table_iter_next(&blocks, &block, NULL);)
            free_block(pools, thread, block);
        g_hash_table_remove(pools->blocks, pool);
    }
}
