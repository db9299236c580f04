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

typedef struct {
    uint32_t function;
    uint64_t count, unfinished, total;
    uint64_t percentiles[PERCENTILE_COUNT]; /* within 2 %, and the maximum exactly */
    GArray *buckets;                        /* CallBucketRecord, shortest first */
    GPtrArray *spans;                       /* CallsRecord, in the order of the recordings */
    GPtrArray *slowest; /* ProfileSlowCall, slowest first; at most SLOW_CALLS_KEPT */
} CallRow;

/* A CallRow for each function that the filter's plugins, function and run keep, by total time. Its
 * threads and range apply to `slowest` alone, which then holds only outliers. */
GArray *call_table_new(const Selection *selection);

/* How many of the row's `slowest` stand out from a usual call; all of them if none does. */
guint call_row_outliers(const CallRow *row);

/* For the loader, once a run has been read: gives its outliers' stacks to the metric slow_time. */
void calls_add_slow_time(Profile *profile, uint32_t run);

#endif
