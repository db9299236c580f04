/* The findings of --realtime and --deadline. */
#ifndef PLUGPROF_RECORDER_FEATURES_CALLS_REALTIME_H
#define PLUGPROF_RECORDER_FEATURES_CALLS_REALTIME_H

#include "recorder/features/calls/functions.h"

typedef struct Realtime Realtime;

/* `deadline` is in nanoseconds. */
Realtime *realtime_new(Stacks *stacks, Emitter *emitter, const Functions *functions,
                       uint64_t deadline);
void realtime_free(Realtime *realtime);

/* For a NOTE_UNSAFE_CALL. */
void realtime_note(Realtime *realtime, Thread *thread, const AgentNote *note);
/* Once, when all calls have been counted. */
void realtime_write_findings(Realtime *realtime);

#endif
