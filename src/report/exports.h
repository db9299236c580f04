/* The formats of `plugprof export`. A failure to write is left in the stream's error flag. */
#ifndef PLUGPROF_REPORT_EXPORTS_H
#define PLUGPROF_REPORT_EXPORTS_H

#include <stdio.h>

#include "profile/selection.h"

/* A line a stack: "root;...;leaf VALUE". A semicolon within a name becomes a colon. */
void export_folded(const Selection *selection, Metric metric, FILE *out);

#endif
