/* Times the calls of a plugin's functions for --calls, and checks them for --realtime. */
#ifndef PLUGPROF_RECORDER_FEATURES_CALLS_CALLS_H
#define PLUGPROF_RECORDER_FEATURES_CALLS_CALLS_H

#include "recorder/features/probes/probes.h"
#include "recorder/model/options.h"
#include "recorder/processes/process_table.h"

typedef struct {
    const RecorderOptions *options;
    Stacks *stacks;
    Emitter *emitter;
    ProcessTable *processes;
    Probes *probes;
    bool tsc;          /* the agents' stamps are cycles */
    uint32_t measured; /* the SlowCallKnowledge that the sampler supplies */
} CallsContext;

/* Without the option `calls` it times only the regions of the C API. `context` is copied. */
Observer calls_new(const CallsContext *context);

#endif
