/* Finds out why a hook was entered while an earlier one had not been left. */
#ifndef PLUGPROF_AGENT_WALK_NESTING_H
#define PLUGPROF_AGENT_WALK_NESTING_H

#include "agent/walk/walker.h"

/* The earlier hook's THIS_FRAME(), and the return address that it held. */
typedef struct {
    uintptr_t address;
    uintptr_t return_address;
} EnteredFrame;

typedef enum {
    NESTING_CALL,      /* the earlier hook has called this one, as through the host's allocator */
    NESTING_HANDLER,   /* the earlier hook was interrupted, and may yet go on */
    NESTING_ABANDONED, /* the earlier hook is no longer on the stack: a handler has jumped out */
} Nesting;

/* Walks from the caller of `frame` in search of `earlier`. `walker` and `channel` must not be those
 * that the earlier hook uses. */
Nesting nesting_find(Walker *walker, ChannelWriter *channel, const uintptr_t *frame,
                     EnteredFrame earlier);

#endif
