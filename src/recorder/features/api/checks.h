/* Answers plugprof_check_begin() and plugprof_check_end(). */
#ifndef PLUGPROF_RECORDER_FEATURES_API_CHECKS_H
#define PLUGPROF_RECORDER_FEATURES_API_CHECKS_H

#include "recorder/features/api/scopes.h"
#include "recorder/model/options.h"
#include "recorder/sources/agent/control_socket.h"

/* Each makes the request's message the reply. */
void checks_begin(const RecorderOptions *options, Scopes *scopes, Process *process,
                  ControlRequest *request);
void checks_end(const Stacks *stacks, Scopes *scopes, Process *process, ControlRequest *request);

#endif
