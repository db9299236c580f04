/* What `plugprof top` shows: rates and live heap, as lines of text that can be chosen. */
#ifndef PLUGPROF_REPORT_TOP_VIEW_H
#define PLUGPROF_REPORT_TOP_VIEW_H

#include "profile/selection.h"

/* How far the reader has drilled down. */
typedef struct {
    uint32_t charged_to; /* as in Filter */
    char *function;      /* whose callers are listed; or NULL */
} TopPlace;

typedef struct {
    TopPlace place;
    Metric order;
    bool with_callees;
    uint64_t window; /* the nanoseconds that the profile's time and allocations cover */
    unsigned width, height;
} TopRequest;

typedef struct {
    char *text;
    enum { LINE_PLAIN, LINE_TITLES, LINE_CHOICE } kind;
    bool is_plugin;
    TopPlace target; /* where choosing it leads */
} TopLine;

/* TopLine, about as many as fit. */
GArray *top_view_lines(const Selection *selection, const TopRequest *request);

#endif
