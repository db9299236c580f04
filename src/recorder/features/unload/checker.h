/* Follows each process whose agent is the checking one, and tells each check in checks.def what
 * happens there. */
#ifndef PLUGPROF_RECORDER_FEATURES_UNLOAD_CHECKER_H
#define PLUGPROF_RECORDER_FEATURES_UNLOAD_CHECKER_H

#include "recorder/features/observer.h"

#define CHECK_AGENT_FILE "libplugprof-check.so"

typedef struct {
    Stacks *stacks;
    Emitter *emitter;
    HeapAccounting *heap;
    Shared *shared; /* for its heartbeat during a long scan */
    bool compares_descriptors;
} CheckContext;

/* `context` is copied. */
Observer checker_new(const CheckContext *context);

#endif
