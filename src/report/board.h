/* What `plugprof top` shows: rates and live heap, as lines of text that can be chosen. */
#ifndef PLUGPROF_REPORT_BOARD_H
#define PLUGPROF_REPORT_BOARD_H

#include "profile/selection.h"

/* How far the reader has drilled down. */
typedef struct {
    uint32_t charged_to; /* as in Filter */
    char *function;      /* whose callers are listed; or NULL */
} BoardPlace;

typedef struct {
    BoardPlace place;
    Metric order;
    bool with_callees;
    uint64_t window; /* the nanoseconds that the profile's time and allocations cover */
    unsigned width, height;
} BoardRequest;

typedef struct {
    char *text;
    enum { LINE_PLAIN, LINE_TITLES, LINE_CHOICE } kind;
    bool is_plugin;
    BoardPlace target; /* where choosing it leads */
} BoardLine;

/* BoardLine, about as many as fit. */
GArray *board_lines(const Selection *selection, const BoardRequest *request);

#endif
