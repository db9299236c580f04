/* Whether the runs of a comparison did the same job. A run that did less would pass for faster. */
#ifndef PLUGPROF_REPORT_COMPARABLE_H
#define PLUGPROF_REPORT_COMPARABLE_H

#include "profile/selection.h"

/* NULL if they did. Otherwise the first recording that did not, the reason and the remedy. Free
 * with g_free(). */
char *why_not_comparable(const Selection *selection, Metric metric);

#endif
