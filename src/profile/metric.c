#include "profile/metric.h"

#include <math.h>
#include <string.h>

static const MetricInfo metrics[METRIC_COUNT] = {
#define TIME_METRIC(id, amount, ...) [METRIC_##id] = { __VA_ARGS__ },
#include "profile/time_metrics.def"
#define HEAP_METRIC(id, name, type, position, ...) [METRIC_##id] = { #name, __VA_ARGS__ },
#include "recording/heap_metrics.def"
};

const MetricInfo *metric_info(Metric metric)
{
    return &metrics[metric];
}

const char *unit_name(Unit unit)
{
    static const char *const names[] = {
        [UNIT_COUNT] = "count", [UNIT_NANOSECONDS] = "nanoseconds", [UNIT_BYTES] = "bytes"
    };

    return names[unit];
}

bool metric_parse(const char *name, Metric *metric, GError **error)
{
    g_autoptr(GString) names = g_string_new(NULL);

    for (Metric each = 0; each < METRIC_COUNT; each++) {
        if (strcmp(name, metrics[each].name) == 0) {
            *metric = each;
            return true;
        }
        g_string_append_printf(names, "%s%s", each ? ", " : "", metrics[each].name);
    }
    g_set_error(error, G_OPTION_ERROR, G_OPTION_ERROR_BAD_VALUE,
                "'%s' is not a metric. Choose one of: %s", name, names->str);
    return false;
}

MetricSet metrics_of_features(uint32_t features)
{
    MetricSet set = 0;

    for (Metric metric = 0; metric < METRIC_COUNT; metric++)
        if (features & metrics[metric].feature)
            set |= 1U << metric;
    return set;
}

unsigned metric_columns(MetricSet set, Metric columns[METRIC_COUNT])
{
    unsigned count = 0;

    for (unsigned place = 1; place <= METRIC_COUNT; place++)
        for (Metric metric = 0; metric < METRIC_COUNT; metric++)
            if (metrics[metric].place == place && metric_in(metric, set))
                columns[count++] = metric;
    return count;
}

/* Sampling by bytes is a Poisson process, so the variance is at most bytes * heap_sample. */
int64_t heap_estimate_error(int64_t bytes, uint64_t heap_sample)
{
    return bytes > 0 ? (int64_t)fmin(1.96 * sqrt((double)bytes * (double)heap_sample), 0x1p62) : 0;
}
