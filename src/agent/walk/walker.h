/* Walks the calling thread's stack and makes it known to the recorder. */
#ifndef PLUGPROF_AGENT_WALK_WALKER_H
#define PLUGPROF_AGENT_WALK_WALKER_H

#include "agent/channel.h"
#include "agent/walk/bounds.h"

typedef struct {
    uintptr_t location, sp;
    uintptr_t fp, fp_source;
} WalkedFrame;

typedef struct {
    StackBounds bounds;
    uint32_t epoch;
    uint64_t seed; /* of all hashes; a new one empties the slots */

    /* The latest stack, root first. The next walk may reuse the first `remembered` frames. */
    unsigned remembered;
    WalkedFrame stack[UNWIND_MAX_DEPTH];
    uint64_t hashes[UNWIND_MAX_DEPTH]; /* from the root to each frame */
    bool needs_fp[UNWIND_MAX_DEPTH];   /* for its own rule, or a caller's that gets it unchanged */

    /* The walk under way, leaf first. */
    WalkedFrame fresh[UNWIND_MAX_DEPTH];
    bool uses_fp[UNWIND_MAX_DEPTH];

    unsigned sent_depth;
    uintptr_t sent[UNWIND_MAX_DEPTH]; /* the latest stack event's */
    uint64_t slots[STACK_SLOTS];      /* the hash of the stack in each */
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

#endif
