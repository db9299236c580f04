/* Answers the agents: lets them join, gives them unwind rules, and follows their loads. */
#ifndef PLUGPROF_RECORDER_SESSION_SERVICE_H
#define PLUGPROF_RECORDER_SESSION_SERVICE_H

#include "recorder/session/parts.h"

/* For `parts->channels`; the rest of the parts must be there, but for the processes and sampler. */
Channels *service_channels_new(Parts *parts);

/* Answers a message and finishes the visit. */
void service_visit(Parts *parts, ControlRequest *visit);

#endif
