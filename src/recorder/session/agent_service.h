/* Answers the agents: lets them join, follows their loads, and passes on their other requests. */
#ifndef PLUGPROF_RECORDER_SESSION_AGENT_SERVICE_H
#define PLUGPROF_RECORDER_SESSION_AGENT_SERVICE_H

#include "recorder/features/observer.h"
#include "recorder/session/blind_spots.h"
#include "recorder/session/rule_service.h"
#include "recorder/session/sampling.h"
#include "recorder/sources/sampler/sampler.h"

typedef struct {
    const RecorderOptions *options;
    const Host *host;
    ProcessTable *processes;
    EventSources *sources;
    BlindSpots *blind_spots;
    RuleService rules;
    const GArray *observers;
    Sampler *sampler;
    Sampling *sampling;
} AgentService;

/* The channels, with `service` as their handler. It must outlive them. */
Channels *agent_service_open_channels(AgentService *service, Shared *shared, HeapAccounting *heap);

/* Notes the crash of each thread that waits in the last handler, and lets it die. */
void agent_service_serve_deaths(AgentService *service, const Shared *shared);

/* Answers and finishes a CONTROL_JOIN. */
void agent_service_join(AgentService *service, Shared *shared, ControlRequest *request);
/* Answers CONTROL_CHANGE_USER. */
void agent_service_change_user(AgentService *service, Shared *shared, ControlRequest *request);

#endif
