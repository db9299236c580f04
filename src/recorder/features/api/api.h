/* Answers the calls of plugprof.h: windows, chosen threads, regions, pools and checks. */
#ifndef PLUGPROF_RECORDER_FEATURES_API_API_H
#define PLUGPROF_RECORDER_FEATURES_API_API_H

#include "recorder/features/api/control.h"

typedef struct {
    const RecorderOptions *options;
    Stacks *stacks;
    Emitter *emitter;
    HeapAccounting *heap;
    Control *control;
    const GArray *observers; /* which are told of each region */
} ApiContext;

/* `context` is copied. */
Observer api_new(const ApiContext *context);

#endif
