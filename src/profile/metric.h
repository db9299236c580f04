/* The things that a profile counts: the rows of time_metrics.def and recording/heap_metrics.def. */
#ifndef PLUGPROF_PROFILE_METRIC_H
#define PLUGPROF_PROFILE_METRIC_H

#include <glib.h>
#include <stdbool.h>

#include "recording/record.h"

typedef enum {
#define TIME_METRIC(id, ...) METRIC_##id,
#include "profile/time_metrics.def"
#define HEAP_METRIC(id, ...) METRIC_##id,
#include "recording/heap_metrics.def"
    METRIC_COUNT
} Metric;

/* A bit for each metric. */
typedef unsigned MetricSet;
enum {
    METRICS_ALL = (1U << METRIC_COUNT) - 1,
    METRICS_TIME =
#define TIME_METRIC(id, ...) 1U << METRIC_##id | // NOLINT(bugprone-macro-parentheses)
#include "profile/time_metrics.def"
        0,
    METRICS_HEAP = METRICS_ALL & ~METRICS_TIME,
};

typedef enum { UNIT_COUNT, UNIT_NANOSECONDS, UNIT_BYTES } Unit;

typedef struct {
    const char *name;  /* as it is typed */
    const char *title; /* for people */
    Unit unit;
    Feature feature;      /* what must have been recorded */
    const char *help;     /* for --help */
    bool depends_on_rate; /* runs with different rates of sampling neither add up nor compare */
    bool is_exact;        /* it is shown without an error of sampling */
    /* For a metric that has a column in the table of plugins: */
    const char *column, *heading; /* its title in text, and on the page */
    unsigned place;               /* from the left, starting at 1; time comes before memory */
    bool is_spare;                /* a narrow terminal may drop it */
    bool has_share;               /* a time that is followed by its share of the whole */
} MetricInfo;

const MetricInfo *metric_info(Metric metric);
/* "count", "nanoseconds" or "bytes". */
const char *unit_name(Unit unit);
bool metric_parse(const char *name, Metric *metric, GError **error);
/* The metrics that a recording with these features has. */
MetricSet metrics_of_features(uint32_t features);
/* Lists the metrics of `set` that have a column, from left to right, and returns their number. */
unsigned metric_columns(MetricSet set, Metric columns[METRIC_COUNT]);

static inline bool metric_in(Metric metric, MetricSet set)
{
    return set >> metric & 1;
}

typedef struct {
    int64_t of[METRIC_COUNT];
} Amounts;

static inline void amounts_add(Amounts *sum, const Amounts *more)
{
    for (int metric = 0; metric < METRIC_COUNT; metric++)
        sum->of[metric] += more->of[metric];
}

static inline void amounts_subtract(Amounts *sum, const Amounts *less)
{
    for (int metric = 0; metric < METRIC_COUNT; metric++)
        sum->of[metric] -= less->of[metric];
}

static inline bool amounts_any(const Amounts *amounts, MetricSet set)
{
    for (int metric = 0; metric < METRIC_COUNT; metric++)
        if (amounts->of[metric] && metric_in(metric, set))
            return true;
    return false;
}

/* For sorting: the larger amount comes first. */
static inline int compare_descending(int64_t first, int64_t second)
{
    return (first < second) - (first > second);
}

/* Half the 95 % interval, in bytes, of `bytes` estimated from allocations that were sampled once in
 * `heap_sample` bytes. */
int64_t heap_estimate_error(int64_t bytes, uint64_t heap_sample);

#endif
