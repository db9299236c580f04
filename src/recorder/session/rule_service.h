/* Tells agents how to unwind. */
#ifndef PLUGPROF_RECORDER_SESSION_RULE_SERVICE_H
#define PLUGPROF_RECORDER_SESSION_RULE_SERVICE_H

#include "recorder/session/parts.h"

/* The answer to a REQUEST_RULE from a known thread. Fills in its hints. May drain. */
uint64_t rule_service_answer(Parts *parts, const AgentRequest *request);

#endif
