/* Records where every thread of a run is when its time is up, and who waits for whom. */
#ifndef PLUGPROF_RECORDER_FEATURES_HANG_HANG_H
#define PLUGPROF_RECORDER_FEATURES_HANG_HANG_H

#include "recorder/os/process_tree.h"
#include "recorder/processes/process_table.h"

typedef struct {
    Stacks *stacks;
    Emitter *emitter;
    ProcessTable *processes;
    const ProcessTree *tree;
    Timestamp timeout;
    bool may_trace;      /* see hang_may_trace() */
    bool knows_mappings; /* a sampler reports those of processes that have no agent */
    /* Applies all events so far. */
    void (*catch_up)(void *data);
    void *data;
} HangContext;

/* False if our seccomp filter kills for ptrace. Ask before any thread waits for children. */
bool hang_may_trace(void);

/* Leaves the processes stopped, for the caller to kill. False if none was left. */
bool hang_record(const HangContext *context);

#endif
