/* The recorder's side of the table in which agents add up timed calls. A host can write anything
 * there, so nothing read from it is used as an index unchecked. */
#ifndef PLUGPROF_RECORDER_FEATURES_CALLS_COUNTERS_H
#define PLUGPROF_RECORDER_FEATURES_CALLS_COUNTERS_H

#include "recorder/features/calls/functions.h"
#include "recorder/processes/process_table.h"
#include "wire/calls.h"

typedef struct Counters Counters;

typedef struct {
    Functions *functions;
    const History *history;
    ProcessTable *processes;
    bool tsc;          /* stamps are cycles, not nanoseconds */
    uint64_t deadline; /* in nanoseconds; 0 for none */
} CountersContext;

/* `context` is copied. NULL, with errno set, if the memory cannot be had. */
Counters *counters_new(const CountersContext *context);
void counters_free(Counters *counters);

/* The descriptor to hand to an agent. */
int counters_share(Counters *counters);

/* Adds what has risen to the functions, and frees the counters of threads that have ended. With
 * `stopping`, it does so for that process alone. */
void counters_collect(Counters *counters, const Process *stopping);
/* Since the last call: the calls that were not timed for this cause. */
uint32_t counters_take_untimed(Counters *counters, UntimedCause cause);

#endif
