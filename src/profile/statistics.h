/* The uncertainty of a figure: from sampling, and from the noise between repeated runs. */
#ifndef PLUGPROF_PROFILE_STATISTICS_H
#define PLUGPROF_PROFILE_STATISTICS_H

#include "profile/metric.h"

/* One figure over the runs of one build, kept by Welford's method. */
typedef struct {
    unsigned runs;
    double mean;
    double sum;     /* exact for whole amounts, so that the mean does not depend on their order */
    double squares; /* the sum of the squared distances from the mean */
} Series;

void series_add(Series *series, double value);
/* Counts 0 for each run that is missing from `runs`. */
void series_pad(Series *series, unsigned runs);
/* The standard deviation, in percent of the mean. 0 for one run or a mean of 0. */
double series_noise(const Series *series);

/* In percent; infinite for growth from nothing. */
double series_growth(const Series *before, const Series *after);
/* Half the 90 % confidence interval of that growth, in percentage points, by Welch's t. So the true
 * growth is beyond either end with a chance of 5 %. A build with one run is taken to be as noisy as
 * the other. NaN if each has one run. */
double series_margin(const Series *before, const Series *after);
/* How many runs of each build would shrink that margin to `wanted`, or 0 if more than `most`. */
unsigned series_runs_needed(const Series *before, const Series *after, double wanted,
                            unsigned most);

/* How much of `metric` one sample of this recording stands for. 0 if it is counted exactly, or if
 * that varies from sample to sample. */
double sampling_step(const RunRecord *run, Metric metric);
/* Half the 95 % interval of a sampled amount, in percent of it. 0 if either argument is. */
double sampling_error(double amount, double step);
/* Whether so few samples are behind an amount that its error should be shown beside it. */
bool sampling_error_is_large(double amount, double step);
/* As series_margin(), from the sampling of one run of each build alone. */
double sampling_margin(double before, double before_step, double after, double after_step);

#endif
