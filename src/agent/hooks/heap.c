#include "agent/hooks/heap.h"

#include "agent/hooks/allocators.h"

enum { SAMPLED_MANY = 1 };

/* When sampling: 0, the complement of the one recorded block here, or SAMPLED_MANY for good. */
static _Atomic uintptr_t sampled_blocks[SAMPLED_TABLE_SIZE];
_Atomic uint16_t sampled_groups[SAMPLED_TABLE_SIZE / SAMPLED_GROUP];

void (*_Atomic heap_after_allocation)(size_t size);
void (*_Atomic heap_before_free)(const void *block);

/* -ln(random / 2^32), times 2^16. In integers, which leaves the host's floating-point state be. */
static uint64_t negative_log(uint32_t random)
{
    enum { LN_2 = 45426 };
    const unsigned zeros = (unsigned)__builtin_clz(random | 1);
    uint64_t mantissa = (uint64_t)(random | 1) << zeros; /* 1 is 2^31 */
    uint64_t log2 = (uint64_t)(zeros + 1) << 16;

    for (uint32_t bit = 1 << 15; bit; bit >>= 1) {
        mantissa = mantissa * mantissa >> 31;
        if (mantissa >> 32) {
            mantissa >>= 1;
            log2 -= bit;
        }
    }
    return log2 * LN_2 >> 16;
}

/* Exponential gaps give every byte the same chance, whatever the pattern of sizes. */
static size_t draw_gap(Thread *thread)
{
    thread->random = thread->random * UINT64_C(6364136223846793005) + UINT64_C(1442695040888963407);

    const uint64_t gap = agent_link.heap_sample * negative_log((uint32_t)(thread->random >> 32));
    return gap >> 16 < SIZE_MAX ? (size_t)(gap >> 16) + 1 : SIZE_MAX;
}

static bool is_sampled(Thread *thread, size_t size)
{
    if (!thread->random) {
        thread->random =
            wire_stamp_of(agent_link.tsc, agent_link.clock, false) * UINT64_C(0x9e3779b97f4a7c15);
        self.bytes_until_sample = draw_gap(thread);
    }
    if (size < self.bytes_until_sample) {
        self.bytes_until_sample -= size;
        return false;
    }
    self.bytes_until_sample = draw_gap(thread);
    return true;
}

static void mark_sampled(const void *block)
{
    const size_t index = heap_sampled_index(block);
    uintptr_t found = 0;

    /* Counted first, so that a block that shares the entry is never freed unseen. */
    sampled_groups[index / SAMPLED_GROUP]++;
    while (!atomic_compare_exchange_weak(&sampled_blocks[index], &found,
                                         found ? SAMPLED_MANY : ~(uintptr_t)block)) {
    }
    if (found)
        sampled_groups[index / SAMPLED_GROUP]--;
}

static bool unmark_sampled(const void *block)
{
    const size_t index = heap_sampled_index(block);
    uintptr_t found = sampled_blocks[index];

    if (found != ~(uintptr_t)block ||
        !atomic_compare_exchange_strong(&sampled_blocks[index], &found, 0))
        return found == SAMPLED_MANY;
    sampled_groups[index / SAMPLED_GROUP]--;
    return true;
}

static inline bool wants_allocation(Thread *thread, size_t size)
{
    return (LIKELY(!agent_link.heap_sample) || is_sampled(thread, size)) &&
           atomic_load_explicit(&agent_link.wants_allocations, memory_order_relaxed) &&
           !atomic_load_explicit(&agent_link.session->paused, memory_order_relaxed);
}

bool heap_wants_allocation(Thread *thread, size_t size)
{
    return wants_allocation(thread, size);
}

void heap_allocated(Thread *thread, const void *block, size_t size, const uintptr_t *frame,
                    uint32_t slot)
{
    if (!wants_allocation(thread, size) || !block)
        return;
    if (UNLIKELY(agent_link.heap_sample))
        mark_sampled(block);
    if (LIKELY(slot == NO_STACK_SLOT))
        slot = walk_stack(&thread->walker, &thread->channel, frame);

    const bool is_for_pool = allocator_is_running() && allocator_call_is_on_stack(thread, frame);
    AllocatedEvent *event = channel_begin(&thread->channel, EVENT_ALLOCATED, sizeof *event, slot);

    if (event) {
        event->address = (uintptr_t)block;
        event->size = is_for_pool ? size | ALLOCATED_FOR_POOL : size;
        channel_commit(&thread->channel);
    }

    void (*const observe)(size_t) =
        atomic_load_explicit(&heap_after_allocation, memory_order_relaxed);
    if (UNLIKELY(observe))
        observe(size);
}

static inline void send_address(Thread *thread, EventType type, const void *block, uint32_t slot)
{
    FreedEvent *event = channel_begin(&thread->channel, type, sizeof *event, slot);

    if (event) {
        event->address = (uintptr_t)block;
        channel_commit(&thread->channel);
    }
}

bool heap_freeing(Thread *thread, const void *block, uint32_t slot)
{
    const bool is_recorded = block && (LIKELY(!agent_link.heap_sample) || unmark_sampled(block));

    if (!is_recorded)
        return false;
    send_address(thread, EVENT_FREED, block, slot);

    void (*const observe)(const void *) =
        atomic_load_explicit(&heap_before_free, memory_order_relaxed);
    if (UNLIKELY(observe))
        observe(block);
    return true;
}

void heap_not_freed(Thread *thread, const void *block)
{
    if (agent_link.heap_sample)
        mark_sampled(block);
    send_address(thread, EVENT_NOT_FREED, block, NO_STACK_SLOT);
}
