#include "profile/statistics.h"

#include <math.h>

#define NORMAL_90 1.645 /* half the 90 % interval of a normal variable, in standard deviations */
#define NORMAL_95 1.96
#define LARGE_ERROR 30 /* percent; that of 42 samples */

void series_add(Series *series, double value)
{
    const double distance = value - series->mean;

    series->runs++;
    series->sum += value;
    series->mean = series->sum / series->runs;
    series->squares += distance * (value - series->mean);
}

void series_pad(Series *series, unsigned runs)
{
    while (series->runs < runs)
        series_add(series, 0);
}

static double variance(const Series *series)
{
    return series->runs > 1 ? series->squares / (series->runs - 1) : 0;
}

double series_noise(const Series *series)
{
    return series->mean > 0 ? 100 * sqrt(variance(series)) / series->mean : 0;
}

double series_growth(const Series *before, const Series *after)
{
    if (before->mean == after->mean)
        return 0;
    return before->mean != 0 ? 100 * (after->mean - before->mean) / before->mean : INFINITY;
}

/* The 95th percentile of Student's t. Past the table, a series that is within 0.5 % of it. */
static double student_t(double freedom)
{
    static const double table[] = { 6.314, 2.920, 2.353, 2.132, 2.015 };
    const double whole = fmax(floor(freedom + 1e-9), 1);

    if (whole < INT_MAX && (size_t)whole <= G_N_ELEMENTS(table))
        return table[(size_t)whole - 1];
    return NORMAL_90 + 1.524 / whole + 1.6 / (whole * whole);
}

/* The variance that one run of each build gives the ratio of their means, to first order. */
typedef struct {
    double before, after;
} RatioVariance;

static RatioVariance ratio_variance(const Series *before, const Series *after)
{
    const double ratio = after->mean / before->mean, scale = before->mean * before->mean;
    const RatioVariance own = { ratio * ratio * variance(before) / scale, variance(after) / scale };

    return (RatioVariance){ before->runs > 1 ? own.before : own.after,
                            after->runs > 1 ? own.after : own.before };
}

static double margin_of(RatioVariance each, unsigned before_runs, unsigned after_runs)
{
    const double before = each.before / before_runs, after = each.after / after_runs;
    const double sum = before + after;

    if (sum == 0)
        return 0;

    const double freedom =
        before_runs == 1 || after_runs == 1
            ? MAX(before_runs, after_runs) - 1
            : sum * sum / (before * before / (before_runs - 1) + after * after / (after_runs - 1));
    return 100 * student_t(freedom) * sqrt(sum);
}

double series_margin(const Series *before, const Series *after)
{
    if (before->runs < 2 && after->runs < 2)
        return NAN;
    return before->mean != 0 ? margin_of(ratio_variance(before, after), before->runs, after->runs)
                             : 0;
}

unsigned series_runs_needed(const Series *before, const Series *after, double wanted, unsigned most)
{
    const RatioVariance each = ratio_variance(before, after);

    for (unsigned runs = MIN(before->runs, after->runs) + 1; runs <= most; runs++)
        if (margin_of(each, runs, runs) <= wanted)
            return runs;
    return 0;
}

double sampling_step(const RunRecord *run, Metric metric)
{
    const double periods = fmax(1, (double)run->resolution * run->frequency / 1e9);

    if (metric_info(metric)->depends_on_rate)
        return periods;
    if (metric_in(metric, METRICS_TIME))
        return run->frequency ? periods * 1e9 / run->frequency : 0;
    return metric_info(metric)->unit == UNIT_BYTES ? (double)run->heap_sample : 0;
}

/* A count of samples varies no more than a Poisson variable, whose variance is its mean. */
double sampling_error(double amount, double step)
{
    return amount > 0 ? 100 * NORMAL_95 * sqrt(step / amount) : 0;
}

bool sampling_error_is_large(double amount, double step)
{
    return sampling_error(amount, step) > LARGE_ERROR;
}

double sampling_margin(double before, double before_step, double after, double after_step)
{
    if (before <= 0 || after < 0)
        return 0;

    const double ratio = after / before;
    return 100 * NORMAL_90 * sqrt(ratio * ratio * before * before_step + after * after_step) /
           before;
}
