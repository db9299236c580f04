/* Decides which traced threads to stop, and turns the stops into samples. The scheduler says how
 * long a thread has run since its last sample; each whole period of that is charged to the stack at
 * the stop. A blocked thread is never stopped: its stack is read where it waits. */
#ifndef PLUGPROF_RECORDER_SOURCES_PTRACE_METER_H
#define PLUGPROF_RECORDER_SOURCES_PTRACE_METER_H

#include "recorder/sources/ptrace/code_watch.h"
#include "recorder/sources/ptrace/tracee.h"

typedef struct {
    EventQueue *queue;
    uint64_t period;
    bool wall;
    bool paused;
    GHashTable *watches; /* pid -> CodeWatch */
    bool is_crowded;     /* there are so many threads that idle ones are looked at less often */
} Meter;

/* Whether this kernel gives the figures. */
bool meter_is_supported(GError **error);

CodeWatch *meter_watch_of(const Meter *meter, const Tracee *tracee);

/* Starts counting afresh. */
void meter_reset(const Meter *meter, Tracee *tracee);
/* Once in each period. Returns whether the thread should be interrupted. */
bool meter_look(const Meter *meter, Tracee *tracee);
/* At a stop. Returns the sample for the caller to add, which has no weight if none is due. */
Event meter_sample(const Meter *meter, Tracee *tracee, const Registers *registers);
/* Tells all that is left, as its thread or the sampling ends. */
void meter_settle(const Meter *meter, Tracee *tracee);

#endif
