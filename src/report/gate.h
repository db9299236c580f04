/* The decision of `diff --fail-above`. */
#ifndef PLUGPROF_REPORT_GATE_H
#define PLUGPROF_REPORT_GATE_H

#include "report/json.h"

typedef enum {
    GATE_PASSED,
    GATE_FAILED,
    GATE_UNDECIDED,    /* the limit lies within the noise of the runs */
    GATE_INCOMPARABLE, /* a run did not do the same job, or was not seen to */
} GateOutcome;

typedef struct {
    GateOutcome outcome;
    double limit;  /* percent */
    Change change; /* that decided it */
    char *reason;  /* with the remedy; NULL if it passed */
    char *warning; /* or NULL */
} Gate;

/* Judges the total, or unless `percentile` is PERCENTILE_COUNT, that of each timed function. */
Gate gate_decide(const Selection *selection, const Diff *diff, Percentile percentile, double limit);
void gate_clear(Gate *gate);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Gate, gate_clear)

/* A new reference. */
json_t *json_of_gate(const Gate *gate);

#endif
