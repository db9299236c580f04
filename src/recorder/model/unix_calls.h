/* The Windows stacks from which a thread has called the Unix side. A sample there copies the wrong
 * stack, and is read after the call has returned. Not thread-safe. */
#ifndef PLUGPROF_RECORDER_MODEL_UNIX_CALLS_H
#define PLUGPROF_RECORDER_MODEL_UNIX_CALLS_H

#include "recorder/model/stacks.h"
#include "recorder/os/clock.h"

typedef struct UnixCalls UnixCalls;

UnixCalls *unix_calls_new(void);
void unix_calls_free(UnixCalls *calls);

/* A call with this stack pointer and stack has begun. It stands for like ones that follow. */
void unix_calls_add(UnixCalls *calls, Timestamp time, uint64_t sp, StackId stack);
/* The stack of the call that was under way at `time` and had this stack pointer, or with 0 of the
 * latest call. Empty if it is not known. `time` must not go back from one call to the next. */
StackId unix_calls_find(UnixCalls *calls, Timestamp time, uint64_t sp);

#endif
