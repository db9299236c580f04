/* Walks the calling thread's stack and makes it known to the recorder. */
#ifndef PLUGPROF_AGENT_WALK_WALKER_H
#define PLUGPROF_AGENT_WALK_WALKER_H

#include "agent/walk/bounds.h"
#include "agent/walk/rules.h"

typedef struct {
    uintptr_t sp, pc;
    uintptr_t fp_source; /* where a callee has saved this frame's frame pointer */
    uintptr_t fp;        /* that pointer, if the way to the caller hangs on it; else 0 */
    union {
        uintptr_t pc_source; /* with a link register: where a callee has saved `pc` */
        uintptr_t sp_source; /* without: where a realigned frame has its caller's sp; else 0 */
    };
} WalkedFrame;

/* A stack's hash is a polynomial with a return address for each term, the root's lowest. */
typedef struct {
    uint64_t sum;
    uint64_t power; /* of the next term */
} PrefixHash;

typedef struct {
    StackBounds bounds, other_bounds;
    uint32_t rules_epoch, channel_epoch;

    /* The cached stack prefix: the outer frames of a recent stack, root first. */
    uintptr_t prefix_top; /* of the stack that it lies on */
    unsigned prefix_depth;
    unsigned walked; /* frames, since the prefix last grew */
    WalkedFrame prefix[UNWIND_MAX_DEPTH];
    PrefixHash hashes[UNWIND_MAX_DEPTH + 1]; /* by the number of frames */

    WalkedFrame fresh[UNWIND_MAX_DEPTH]; /* the walk under way, leaf first */

    unsigned sent_depth;
    uintptr_t sent[UNWIND_MAX_DEPTH]; /* the latest stack event's */
    uint64_t slots[STACK_SLOTS];      /* the hash of the stack in each */
    RuleCache rules;
    uint8_t marks[STACK_SLOTS]; /* see stack_marking */
} Walker;

/* In the checking agent: what to keep in `marks` for a stack that has been sent. Its locations come
 * root first. */
TOPIC(uint8_t, stack_marking, (ChannelWriter * channel, const uintptr_t *stack, unsigned depth));

/* The window is empty if `sp` is on neither of the thread's stacks. */
static inline StackWindow walker_window(Walker *walker, uintptr_t sp)
{
    const StackWindow own = bounds_window(&walker->bounds, sp);

    return LIKELY(own.size)
               ? own
               : bounds_other_window(&walker->other_bounds, walker->bounds.channel, sp);
}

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

/* Where the stack of the function that has `frame` ends. A call that pushes its return address puts
 * the pair at the top. Otherwise that function's own rule tells, for a pc that its callee knows. */
static inline __attribute__((always_inline)) uintptr_t
walker_sp_of_caller(Walker *walker, ChannelWriter *channel, const uintptr_t *frame)
{
    if (!ARCH_HAS_LINK_REGISTER)
        return (uintptr_t)(frame + 2);

    const uintptr_t *callee = __builtin_frame_address(0);
    while (callee[0] > (uintptr_t)callee && callee[0] < (uintptr_t)frame)
        callee = (const uintptr_t *)callee[0];

    const UnwindRule *rule =
        rules_find_cached(&walker->rules, channel, arch_strip_signature(callee[1]));
    return (uintptr_t)(frame - unwind_rule_slots(*rule).fp);
}

static inline UnwindState walker_state_of_caller(Walker *walker, ChannelWriter *channel,
                                                 const uintptr_t *frame)
{
    return (UnwindState){ .pc = arch_strip_signature(frame[1]),
                          .sp = walker_sp_of_caller(walker, channel, frame),
                          .fp = frame[0] };
}

/* In the checking agent: the return address that one in a tail call's stub stands for. */
TOPIC(uintptr_t, see_through_stub, (uintptr_t pc));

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
