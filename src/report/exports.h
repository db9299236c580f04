/* The formats of `plugprof export`. A failure to write is left in the stream's error flag. */
#ifndef PLUGPROF_REPORT_EXPORTS_H
#define PLUGPROF_REPORT_EXPORTS_H

#include <stdio.h>

#include "profile/verdict/selected.h"

/* A line a stack: "root;...;leaf VALUE". A semicolon within a name becomes a colon. */
void export_folded(const Selection *selection, Metric metric, FILE *out);
/* Gzipped, with every metric that was recorded. `metric` is the one that pprof shows first. */
void export_pprof(const Selection *selection, Metric metric, FILE *out);
/* A profile of `metric` for each thread. */
void export_speedscope(const Selection *selection, Metric metric, FILE *out);
/* The slowest calls, regions, loads and resident memory over time. It ignores `metric`. */
void export_trace(const Selection *selection, Metric metric, FILE *out);

typedef struct {
    const Verdict *verdict; /* which may have had suppressions; NULL for the selection's own */
    bool compares;          /* the selection's two builds */
    bool with_source;       /* copies lines of the source files into the page */
    const char *const *source_dirs; /* where those are looked for, beside their own paths */
} PageOptions;

/* A page that needs no other file, with every metric. It opens on `metric`. */
void export_page(const Selection *selection, Metric metric, const PageOptions *options, FILE *out);
/* The same with no options. */
void export_html(const Selection *selection, Metric metric, FILE *out);

#endif
