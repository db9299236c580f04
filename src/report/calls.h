/* What the text, the JSON and the page say of a timed function beside its figures. */
#ifndef PLUGPROF_REPORT_CALLS_H
#define PLUGPROF_REPORT_CALLS_H

#include "profile/calls.h"

/* Each is one or two sentences for the caller to free, or NULL if there is nothing to say. */

/* Whether its slow calls are its own fault, and what preemption did to others. */
char *call_row_describe_slow_calls(const CallRow *row);
/* That denormal numbers slow it down. */
char *call_row_describe_denormals(const CallRow *row);

#endif
