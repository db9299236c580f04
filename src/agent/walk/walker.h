/* Walks the calling thread's stack and makes it known to the recorder. */
#ifndef PLUGPROF_AGENT_WALK_WALKER_H
#define PLUGPROF_AGENT_WALK_WALKER_H

#include "agent/walk/bounds.h"
#include "agent/walk/rules.h"

typedef struct {
    uintptr_t sp, pc;    /* `pc` is the word below `sp`, except after the general walk */
    uintptr_t fp_source; /* where a callee has saved this frame's frame pointer */
    uintptr_t fp;        /* that pointer, if the way to the caller hangs on it; else 0 */
    uintptr_t sp_source; /* in a realigned frame, where the caller's sp is saved; else 0 */
} WalkedFrame;

/* A stack's hash is a polynomial with a return address for each term, the root's lowest. */
typedef struct {
    uint64_t sum;
    uint64_t power; /* of the next term */
} PrefixHash;

typedef struct {
    StackBounds bounds;
    uint32_t rules_epoch, channel_epoch;

    /* The cached stack prefix: the outer frames of a recent stack, root first. */
    unsigned prefix_depth;
    unsigned walked; /* frames, since the prefix last grew */
    WalkedFrame prefix[UNWIND_MAX_DEPTH];
    PrefixHash hashes[UNWIND_MAX_DEPTH + 1]; /* by the number of frames */

    WalkedFrame fresh[UNWIND_MAX_DEPTH]; /* the walk under way, leaf first */

    unsigned sent_depth;
    uintptr_t sent[UNWIND_MAX_DEPTH]; /* the latest stack event's */
    uint64_t slots[STACK_SLOTS];      /* the hash of the stack in each */
    RuleCache rules;
} Walker;

void walker_note_initial_thread(void);
/* For a new thread or a new channel. */
void walker_init(Walker *walker, ChannelWriter *channel);
/* Has every stack sent anew. */
void walker_forget(Walker *walker);

/* After a jump out of a walk, which may have left anything half written. */
void walker_recover(Walker *walker);

/* Before each walk: drops what is out of date. */
static inline void walker_follow_epochs(Walker *walker, const ChannelWriter *channel)
{
    const uint32_t of_rules = atomic_load_explicit(&rules_epoch, memory_order_relaxed);
    const uint32_t of_channel = atomic_load_explicit(&channel->shared->epoch, memory_order_relaxed);

    if (LIKELY(of_rules == walker->rules_epoch && of_channel == walker->channel_epoch))
        return;
    if (of_rules != walker->rules_epoch)
        rules_clear_cache(&walker->rules);
    walker->rules_epoch = of_rules;
    walker->channel_epoch = of_channel;
    walker_forget(walker);
}

static inline UnwindState walker_state_of_caller(const uintptr_t *frame)
{
    return (UnwindState){ .pc = frame[1], .sp = (uintptr_t)(frame + 2), .fp = frame[0] };
}

static inline UnwindRule walker_rule_for(Walker *walker, ChannelWriter *channel,
                                         const UnwindState *state)
{
    return state->interrupted ? rules_find(channel, state->pc, true)
                              : *rules_find_cached(&walker->rules, channel, state->pc);
}

/* A frame that holds its caller's frame pointer and return address. */
#define THIS_FRAME() ((const uintptr_t *)__builtin_frame_address(0))

/* Walks from the caller of `frame`, which is THIS_FRAME() of a function that is still running, and
 * returns the slot that holds the stack: NO_STACK_SLOT if it could not be sent. Keeps errno. */
uint32_t walk_stack(Walker *walker, ChannelWriter *channel, const uintptr_t *frame);

/* The same walk, for its return addresses alone. Returns how many of `walker->fresh` hold one. */
unsigned walk_return_addresses(Walker *walker, ChannelWriter *channel, const uintptr_t *frame);

#endif
