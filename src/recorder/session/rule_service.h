/* Gives agents the unwind rules that they ask for. */
#ifndef PLUGPROF_RECORDER_SESSION_RULE_SERVICE_H
#define PLUGPROF_RECORDER_SESSION_RULE_SERVICE_H

#include "recorder/session/event_sources.h"
#include "recorder/sources/agent/channels.h"

typedef struct {
    Stacks *stacks;
    Catalog *catalog;
    EventSources *sources;
} RuleService;

/* The answer to a REQUEST_RULE from a known thread; fills in its hints. These requests are too
 * frequent for a drain before each, so it drains only if the address is unknown. */
uint64_t rule_service_answer(const RuleService *service, const AgentRequest *request);

#endif
