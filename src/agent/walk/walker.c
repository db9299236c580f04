#include "agent/walk/walker.h"

#include "agent/walk/rules.h"

typedef enum {
    WALK_REUSABLE,
    WALK_STRAYED, /* whole, but off the thread's own stack or through a signal frame */
    WALK_CUT,
} WalkOutcome;

typedef struct {
    unsigned kept;  /* frames at the root that the previous walk supplies */
    unsigned fresh; /* frames that were walked */
    WalkOutcome outcome;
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
static unsigned count_joinable(const Walker *walker, uintptr_t sp)
{
    const unsigned remembered = walker->remembered;

    for (unsigned i = 0; i < remembered; i++) {
        const WalkedFrame *frame = &walker->stack[i];

        if (frame->sp <= sp || ((const uintptr_t *)frame->sp)[-1] != frame->location + 1)
            return i + 1;
        if (walker->needs_fp[i] && frame->fp_source &&
            (frame->fp_source < sp || *(const uintptr_t *)frame->fp_source != frame->fp))
            return i + 1;
    }
    return remembered;
}

/* Whether the walk has come to the innermost of the `*joinable` frames that it has not passed. */
static inline bool has_joined(const Walker *walker, const WalkedFrame *frame, unsigned *joinable)
{
    while (*joinable && walker->stack[*joinable - 1].sp < frame->sp)
        --*joinable;
    if (!*joinable)
        return false;

    const WalkedFrame *known = &walker->stack[*joinable - 1];
    return known->sp == frame->sp && known->location == frame->location &&
           (!walker->needs_fp[*joinable - 1] || known->fp == frame->fp);
}

static inline WalkOutcome whole(const StackWindow *window)
{
    return window->strayed ? WALK_STRAYED : WALK_REUSABLE;
}

static inline Walk unwind(Walker *walker, ChannelWriter *channel, UnwindState state)
{
    StackWindow window = bounds_window(&walker->bounds, state.sp);
    unsigned joinable = window.size ? count_joinable(walker, state.sp) : 0;
    uintptr_t next_known = 0; /* no frame below this sp can join */

    for (unsigned depth = 0; depth < UNWIND_MAX_DEPTH; depth++) {
        const uintptr_t location = unwind_location(&state);
        WalkedFrame *frame = &walker->fresh[depth];

        *frame = (WalkedFrame){ location, state.sp, state.fp, state.fp_source };
        if (state.sp >= next_known) {
            if (has_joined(walker, frame, &joinable) && joinable + depth <= UNWIND_MAX_DEPTH) {
                walker->uses_fp[depth] = walker->needs_fp[joinable - 1];
                return (Walk){ joinable - 1, depth + 1, whole(&window) };
            }
            next_known = joinable ? walker->stack[joinable - 1].sp : UINTPTR_MAX;
        }

        const UnwindRule rule = rules_find(channel, &state);
        walker->uses_fp[depth] = false;
        if (UNLIKELY(rule.kind != RULE_SP)) {
            if (rule.kind == RULE_NOT_CODE)
                return (Walk){ 0, depth, WALK_CUT };
            walker->uses_fp[depth] = rule.kind == RULE_FP || rule.kind == RULE_FP_DEREF;
            window.strayed |= rule.kind == RULE_SIGNAL;
        }
        if (UNLIKELY(!unwind_step(&state, rule, sizeof(uintptr_t), bounds_read, &window)))
            return (Walk){ 0, depth + 1, rule.kind == RULE_OUTERMOST ? whole(&window) : WALK_CUT };
    }
    return (Walk){ 0, UNWIND_MAX_DEPTH, WALK_CUT };
}

/* Appends the fresh frames to those kept, and returns the hash of the whole. */
static inline uint64_t remember(Walker *walker, Walk walk)
{
    unsigned next = walk.kept;
    uint64_t hash = next ? walker->hashes[next - 1] : walker->seed + (walk.outcome == WALK_CUT);
    bool caller_needs_fp = next && walker->needs_fp[next - 1] && !walker->stack[next - 1].fp_source;

    for (unsigned i = walk.fresh; i-- > 0; next++) {
        const WalkedFrame *frame = &walker->fresh[i];
        const bool needs_fp = walker->uses_fp[i] | caller_needs_fp;

        walker->stack[next] = *frame;
        walker->hashes[next] = hash = mix(hash, frame->location);
        walker->needs_fp[next] = needs_fp;
        caller_needs_fp = needs_fp & !frame->fp_source;
    }
    /* What is remembered is read again with no further check. */
    walker->remembered = walk.outcome == WALK_REUSABLE ? next : 0;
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
    event->cut = walk.outcome == WALK_CUT;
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
