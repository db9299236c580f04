/* Answers plugprof_check_begin() and plugprof_check_end(). */
#ifndef PLUGPROF_RECORDER_FEATURES_API_CHECKS_H
#define PLUGPROF_RECORDER_FEATURES_API_CHECKS_H

#include "recorder/features/api/scopes.h"

/* Each follows a drain, and makes the visit's message the reply. */
void checks_begin(const Parts *parts, Scopes *regions, Process *process, ControlRequest *visit);
void checks_end(const Parts *parts, Scopes *regions, Process *process, ControlRequest *visit);

#endif
