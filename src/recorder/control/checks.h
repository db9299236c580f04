/* Answers plugprof_check_begin() and plugprof_check_end(). */
#ifndef PLUGPROF_RECORDER_CONTROL_CHECKS_H
#define PLUGPROF_RECORDER_CONTROL_CHECKS_H

#include "recorder/control/regions.h"

/* Each follows a drain, and makes the visit's message the reply. */
void checks_begin(const Parts *parts, Regions *regions, Process *process, Visit *visit);
void checks_end(const Parts *parts, Regions *regions, Process *process, Visit *visit);

#endif
