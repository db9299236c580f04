/* A plugin function that ends in `return malloc(size)` jumps to malloc and leaves no frame, so its
 * block would seem to be the host's. This finds such jumps, and the agent turns them into calls. */
#ifndef PLUGPROF_RECORDER_FEATURES_UNLOAD_TAIL_CALLS_H
#define PLUGPROF_RECORDER_FEATURES_UNLOAD_TAIL_CALLS_H

#include "recorder/features/unload/process_check.h"

/* The jumps of each plugin file, found once for all processes. */
typedef struct TailCalls TailCalls;

TailCalls *tail_calls_new(void);
void tail_calls_free(TailCalls *tail_calls);

/* Searches a plugin that has just been loaded, and sets its `open_tail_calls`. */
void tail_calls_note_load(TailCalls *tail_calls, LoadInstance *instance);
/* The answer to REQUEST_TAIL_CALL. */
uint64_t tail_calls_next(TailCalls *tail_calls, ProcessCheck *check, uint64_t inside,
                         uint64_t done);
/* When a load instance ends: reports a blind spot if some of its jumps were left as they were. */
void tail_calls_note_end(ProcessCheck *check, const LoadInstance *instance);

#endif
