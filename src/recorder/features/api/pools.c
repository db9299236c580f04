#include "recorder/features/api/pools.h"

#include <math.h>

#include "recorder/accounting/heap/pools.h"
#include "wire/control.h"

/* With the probability that the heap's estimates assume. */
static bool is_sampled(uint64_t size, uint64_t heap_sample)
{
    return !heap_sample || g_random_double() < -expm1(-(double)MAX(size, 1) / (double)heap_sample);
}

void pools_note(HeapAccounting *accounting, const RecorderOptions *options, HeapHistory *history,
                Thread *thread, const AgentNote *note)
{
    const PoolNote *told = &note->payload.pool;
    /* Finding each block's arena costs time, which a plain `record` does not spend. */
    const bool finds_arenas = options->check || options->allocators || options->custom_functions;
    PoolChange change = { note->kind == NOTE_POOL_FREED ? POOL_FREED : POOL_DESTROYED,
                          finds_arenas ? POOL_KIND_CUSTOM : POOL_KIND_OVERLAY,
                          .pool = told->pool,
                          .address = told->block % (2 * POOL_OVERLAY_BIT),
                          .size = told->size,
                          .history = history };

    if (!finds_arenas)
        change.address ^= POOL_OVERLAY_BIT;
    if (note->kind == NOTE_POOL_ALLOCATED) {
        if (!note->stack.value || !is_sampled(told->size, options->heap_sample))
            return;
        change.action = POOL_ALLOCATED;
        change.site = heap_accounting_site(accounting, thread, note->stack, false);
    }
    heap_pools_apply(accounting, heap_accounting_heap(accounting, thread->process), &change);
}
