/* The timed functions and regions of a run: adds up their calls, and writes the records. */
#ifndef PLUGPROF_RECORDER_FEATURES_CALLS_FUNCTIONS_H
#define PLUGPROF_RECORDER_FEATURES_CALLS_FUNCTIONS_H

#include "recorder/features/calls/history.h"

typedef struct Functions Functions;

/* Times are in nanoseconds. */
typedef struct {
    uint64_t entered, returned;
    uint64_t total, max;
    uint64_t overruns;
    uint64_t normal, normal_time, denormal, denormal_time; /* as in a CallsRecord */
} CallAmounts;

typedef struct {
    FrameId frame;  /* of its entry, or a region's marker. Its value is the function's number */
    Module *module; /* NULL for a region */
    CallAmounts in_run;
    Process *last_process; /* the latest that called it; referenced. Or NULL */
    GHashTable *pids;      /* of all that did */
    bool may_be_hosts;     /* as in an AudioFunction */
} TimedFunction;

Functions *functions_new(Stacks *stacks, Emitter *emitter, const History *history);
void functions_free(Functions *functions);

/* The one function for this frame. With `always_listed`, it is written even if it is never called.
 */
TimedFunction *functions_get(Functions *functions, FrameId frame, bool always_listed);
/* NULL if no function has this number. */
TimedFunction *functions_find(const Functions *functions, uint64_t number);
/* Each TimedFunction. */
const GPtrArray *functions_all(const Functions *functions);

/* What it is, for the case that no symbol names it. */
void function_set_role(TimedFunction *function, const char *role);
void function_add_amounts(TimedFunction *function, const CallAmounts *amounts);
void function_add_bucket(TimedFunction *function, uint64_t duration, uint64_t count);

typedef struct {
    Thread *thread;
    Timestamp start;
    uint64_t duration;
    bool knows_allocations;
    uint64_t allocations, allocated_bytes;
    uint64_t run_time; /* the duration less preemption; filled in later */
} FinishedCall;

/* No call that takes this long or less can be among the function's slowest any more. */
uint64_t function_slow_floor(const TimedFunction *function);
/* Offers a call for the function's slowest: by its duration, and by that less preemption. */
void function_add_slow_call(TimedFunction *function, const FinishedCall *call);

/* Writes what has been added since the last time. The history must be complete up to `now`; slow
 * calls that ended later wait for the next time. */
void functions_write(Functions *functions, Timestamp now);
/* For a new file: the slowest calls are collected anew. */
void functions_restart(Functions *functions);

/* Its name, for messages. */
char *function_name(const Stacks *stacks, const TimedFunction *function);

#endif
