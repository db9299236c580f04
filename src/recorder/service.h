/* Answers the agents: lets them join, gives them unwind rules, and follows their loads. */
#ifndef PLUGPROF_RECORDER_SERVICE_H
#define PLUGPROF_RECORDER_SERVICE_H

#include "recorder/parts.h"

/* For `parts->channels`; the rest of the parts must be there, but for the roster and sampler. */
Channels *service_channels_new(Parts *parts);

/* Answers a message and finishes the visit. */
void service_visit(Parts *parts, Visit *visit);

#endif
