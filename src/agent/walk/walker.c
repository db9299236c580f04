#include "agent/walk/walker.h"

#include "agent/walk/rules.h"

typedef struct {
    unsigned kept;  /* frames at the root that the previous walk supplies */
    unsigned fresh; /* frames that were walked */
    bool cut;
} Walk;

void walker_note_initial_thread(void)
{
    bounds_note_initial_thread();
}

void walker_init(Walker *walker)
{
    bounds_init(&walker->bounds);
    walker_forget(walker);
}

static uint64_t mix(uint64_t hash, uint64_t value)
{
    hash = (hash ^ value) * UINT64_C(0x9e3779b97f4a7c15);
    return hash << 32 | hash >> 32;
}

void walker_forget(Walker *walker)
{
    walker->seed = mix(walker->seed, 1) + 1;
    walker->remembered = 0;
    walker->sent_depth = 0;
}

/* How many frames of the previous stack, from its root, a walk may join. Each must have the return
 * addresses and frame pointers of its callers still in place; checking those takes loads that do
 * not depend on each other, and so costs far less than unwinding them again. */
static unsigned count_joinable(const Walker *walker, const StackWindow *window)
{
    for (unsigned i = 0; i < walker->remembered; i++) {
        const WalkedFrame *frame = &walker->stack[i];
        const uintptr_t slot = frame->sp - sizeof(uintptr_t);

        if (slot - window->start >= window->size || *(const uintptr_t *)slot != frame->location + 1)
            return i + 1;
        if (frame->needs_fp && frame->fp_source &&
            (frame->fp_source - window->start >= window->size ||
             *(const uintptr_t *)frame->fp_source != frame->fp))
            return i + 1;
    }
    return walker->remembered;
}

static Walk unwind(Walker *walker, ChannelWriter *channel, UnwindState state)
{
    StackWindow window = bounds_window(&walker->bounds, state.sp);
    const WalkedFrame *known = walker->stack + count_joinable(walker, &window);

    for (unsigned depth = 0; depth < UNWIND_MAX_DEPTH;) {
        WalkedFrame *frame = &walker->fresh[depth];
        const uintptr_t location = unwind_location(&state);

        frame->location = location;
        frame->sp = state.sp;
        frame->fp = state.fp;
        frame->fp_source = state.fp_source;

        while (known > walker->stack && known[-1].sp < state.sp)
            known--;
        if (known > walker->stack && known[-1].sp == state.sp && known[-1].location == location &&
            (!known[-1].needs_fp || known[-1].fp == state.fp) &&
            known - walker->stack + depth <= UNWIND_MAX_DEPTH) {
            frame->uses_fp = known[-1].uses_fp;
            return (Walk){ .kept = (unsigned)(known - walker->stack) - 1, .fresh = depth + 1 };
        }

        const UnwindRule rule = rules_find(channel, location, state.interrupted);
        if (UNLIKELY(rule.kind == RULE_NOT_CODE))
            return (Walk){ .fresh = depth, .cut = true };
        frame->uses_fp = rule.kind == RULE_FP || rule.kind == RULE_FP_DEREF;
        depth++;
        if (!unwind_step(&state, rule, sizeof(uintptr_t), bounds_read, &window))
            return (Walk){ .fresh = depth, .cut = rule.kind != RULE_OUTERMOST };
    }
    return (Walk){ .fresh = UNWIND_MAX_DEPTH, .cut = true };
}

/* Appends the fresh frames to those kept, and returns the hash of the whole. */
static uint64_t remember(Walker *walker, Walk walk)
{
    WalkedFrame *frame = walker->stack + walk.kept;
    uint64_t hash = walk.kept ? frame[-1].hash : walker->seed + walk.cut;
    bool caller_needs_fp = walk.kept && frame[-1].needs_fp && !frame[-1].fp_source;

    for (const WalkedFrame *fresh = walker->fresh + walk.fresh; fresh-- > walker->fresh; frame++) {
        const bool needs_fp = fresh->uses_fp | caller_needs_fp;

        hash = mix(hash, fresh->location);
        *frame = (WalkedFrame){ fresh->location, fresh->sp, fresh->fp, fresh->fp_source, hash,
                                fresh->uses_fp,  needs_fp };
        caller_needs_fp = needs_fp & !fresh->fp_source;
    }
    walker->remembered = walk.cut ? 0 : walk.kept + walk.fresh;
    return hash;
}

static bool send_stack(Walker *walker, ChannelWriter *channel, Walk walk, uint32_t slot)
{
    const unsigned depth = walk.kept + walk.fresh;
    unsigned same = 0;

    while (same < depth && same < walker->sent_depth &&
           walker->sent[same] == walker->stack[same].location)
        same++;

    StackEvent *event =
        channel_begin(channel, EVENT_STACK, sizeof *event + (depth - same) * sizeof(WireU64), slot);
    if (!event)
        return false;
    event->kept = same;
    event->cut = walk.cut;
    for (unsigned i = same; i < depth; i++)
        event->locations[i - same] = walker->sent[i] = walker->stack[i].location;
    walker->sent_depth = depth;
    channel_commit(channel);
    return true;
}

uint32_t walk_stack(Walker *walker, ChannelWriter *channel, const uintptr_t *frame)
{
    const uint32_t epoch = atomic_load_explicit(&rules_epoch, memory_order_relaxed) +
                           atomic_load_explicit(&channel->shared->epoch, memory_order_relaxed);

    if (UNLIKELY(epoch != walker->epoch)) {
        walker->epoch = epoch;
        walker_forget(walker);
    }

    const UnwindState caller = { .pc = frame[1], .sp = (uintptr_t)(frame + 2), .fp = frame[0] };
    const Walk walk = unwind(walker, channel, caller);
    const uint64_t hash = remember(walker, walk);

    /* Two slots to a set, so that two hot stacks do not keep evicting each other. */
    uint32_t slot = (uint32_t)hash / (UINT32_MAX / STACK_SLOTS + 1);
    if (LIKELY(walker->slots[slot] == hash))
        return slot;
    if (walker->slots[slot ^ 1] == hash)
        return slot ^ 1;

    slot ^= walker->slots[slot] && (!walker->slots[slot ^ 1] || channel->head & 64);
    if (!send_stack(walker, channel, walk, slot))
        return NO_STACK_SLOT;
    walker->slots[slot] = hash;
    return slot;
}
