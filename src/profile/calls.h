/* The timed functions and regions of a profile. Times are in nanoseconds. */
#ifndef PLUGPROF_PROFILE_CALLS_H
#define PLUGPROF_PROFILE_CALLS_H

#include "profile/selection.h"

typedef enum {
    PERCENTILE_50,
    PERCENTILE_99,
    PERCENTILE_999,
    PERCENTILE_MAX,
    PERCENTILE_COUNT
} Percentile;

/* "p50", "p99", "p999" or "max". */
const char *percentile_name(Percentile percentile);

/* Why a function's slow calls took at least twice as long as a usual one. */
typedef enum {
    SLOW_NONE,      /* none did */
    SLOW_PREEMPTED, /* none would have, had its thread kept its CPU */
    SLOW_OWN,       /* they ran, or were blocked */
} SlowCause;

/* Of the calls that were examined for denormal numbers. The times are as in a CallsRecord. */
typedef struct {
    uint64_t normal, normal_time, denormal, denormal_time;
} Denormals;

typedef struct {
    uint32_t function;
    uint64_t count, unfinished, total;
    uint64_t percentiles[PERCENTILE_COUNT]; /* within 2 %, and the maximum exactly */
    Denormals denormals;
    GArray *buckets;  /* CallBucketRecord, shortest first */
    GPtrArray *spans; /* CallsRecord, in the order of the recordings */

    /* Each has up to SLOW_CALLS_KEPT of ProfileSlowCall, slowest first. */
    GPtrArray *slowest;
    GPtrArray *slowest_run; /* by slow_call_run_time() */
    GPtrArray *slow;        /* those to explain; with SLOW_NONE, all of `slowest` */
    SlowCause slow_cause;
} CallRow;

/* A CallRow for each function that the filter's plugins, function and run keep, by total time. Its
 * threads and range apply to the lists of calls alone, which then hold only outliers. */
GArray *call_table_new(const Selection *selection);

/* Its duration, less the time that its thread was preempted. */
static inline uint64_t slow_call_run_time(const SlowCallRecord *call)
{
    return call->duration - MIN(call->preempted, call->duration);
}

/* How many times as long as the others its calls with denormal numbers took. 0 without both. */
double call_row_denormal_factor(const CallRow *row);

/* For the loader, once a run has been read: names stripped code by the run's RoleRecords. */
void calls_name_by_roles(Profile *profile, uint32_t run, const GArray *roles);
/* For the loader, once a run has been read: gives its slow calls' stacks to the metric slow_time.
 */
void calls_add_slow_time(Profile *profile, uint32_t run);

#endif
