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
void walker_init(Walker *walker);
/* Has every stack sent anew. */
void walker_forget(Walker *walker);

/* A frame that holds its caller's frame pointer and return address. */
#define THIS_FRAME() ((const uintptr_t *)__builtin_frame_address(0))

/* Walks from the caller of `frame`, which is THIS_FRAME() of a function that is still running, and
 * returns the slot that holds the stack: NO_STACK_SLOT if it could not be sent. Keeps errno. */
uint32_t walk_stack(Walker *walker, ChannelWriter *channel, const uintptr_t *frame);

/* The same walk, for its return addresses alone. Returns how many of `walker->fresh` hold one. */
unsigned walk_return_addresses(Walker *walker, ChannelWriter *channel, const uintptr_t *frame);

#endif
