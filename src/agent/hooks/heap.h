/* Turns allocations and frees into events, all of them or a sample. Nothing here changes errno. */
#ifndef PLUGPROF_AGENT_HOOKS_HEAP_H
#define PLUGPROF_AGENT_HOOKS_HEAP_H

#include "agent/core/thread.h"

enum { SAMPLED_TABLE_SIZE = 1 << 16, SAMPLED_GROUP = 64 };

/* When sampling: for each group of entries in the table of recorded blocks, how many are in use.
 * Every free looks here, and unlike the table this stays in the cache. */
extern _Atomic uint16_t sampled_groups[SAMPLED_TABLE_SIZE / SAMPLED_GROUP]
    __attribute__((visibility("hidden")));

static inline size_t heap_sampled_index(const void *block)
{
    const uintptr_t address = (uintptr_t)block;

    return (address >> 4 ^ address >> 20) % SAMPLED_TABLE_SIZE;
}

/* Whether a hook may just forward an allocation. Counts its bytes towards the next sample. */
static inline bool heap_skips_allocation(size_t size)
{
    const AgentMode mode = agent_mode();

    if (mode == AGENT_FORWARDS)
        return true;
    if (mode != AGENT_SAMPLES || size >= self.bytes_until_sample)
        return false;
    self.bytes_until_sample -= size;
    return true;
}

/* Whether a hook may just forward a free. */
static inline bool heap_skips_free(const void *block)
{
    const AgentMode mode = agent_mode();

    return mode == AGENT_FORWARDS ||
           (mode == AGENT_SAMPLES &&
            !atomic_load_explicit(&sampled_groups[heap_sampled_index(block) / SAMPLED_GROUP],
                                  memory_order_relaxed));
}

/* If set, it is called inside each allocation that has been recorded, with its size. */
extern void (*_Atomic heap_after_allocation)(size_t size) __attribute__((visibility("hidden")));
/* The same for each free, once the recorder has been told and while the block is still there. */
extern void (*_Atomic heap_before_free)(const void *block) __attribute__((visibility("hidden")));

/* Whether to record a new block. Counts its bytes towards the next sample. */
bool heap_wants_allocation(Thread *thread, size_t size);
/* After the real allocation. `frame` is the hook's THIS_FRAME(). `block` may be NULL.
 * `slot` is that of heap_call_begin(). */
void heap_allocated(Thread *thread, const void *block, size_t size, const uintptr_t *frame,
                    uint32_t slot);
/* Before the real free: afterwards another thread may already own the address. Returns whether
 * the recorder was told. */
bool heap_freeing(Thread *thread, const void *block, uint32_t slot);
/* When the realloc that heap_freeing() told of has failed. */
void heap_not_freed(Thread *thread, const void *block);

#endif
