/* Turns the stops of traced threads into samples. The scheduler's figures say how long a thread ran
 * and waited between two stops; each whole period of that is charged to the stack at the stop. */
#ifndef PLUGPROF_RECORDER_SOURCES_PTRACE_METER_H
#define PLUGPROF_RECORDER_SOURCES_PTRACE_METER_H

#include "recorder/sources/ptrace/tracee.h"

typedef struct {
    EventQueue *queue;
    uint64_t period;
    bool wall;
    bool paused;
} Meter;

/* Whether this kernel gives the figures. */
bool meter_is_supported(GError **error);

/* Whether a thread in user code may have run long enough to be worth an interrupt. */
bool meter_is_due(const Meter *meter, const Tracee *tracee, Timestamp now);

/* Each of these needs the tracee's registers to be up to date. */

/* Starts counting afresh. */
void meter_reset(const Meter *meter, Tracee *tracee);
void meter_interrupted(const Meter *meter, Tracee *tracee);
void meter_entered_call(const Meter *meter, Tracee *tracee);
/* At the end of a system call, or at any time during one. */
void meter_in_call(const Meter *meter, Tracee *tracee);
/* The same, but only if the call has gone unmetered for long. */
void meter_in_long_call(const Meter *meter, Tracee *tracee, Timestamp now);
/* Tells all that is left, as its thread or the sampling ends. */
void meter_settle(const Meter *meter, Tracee *tracee);

#endif
