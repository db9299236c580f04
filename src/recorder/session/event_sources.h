/* The slot for sources of events, such as the agents' rings and the sampler. */
#ifndef PLUGPROF_RECORDER_SESSION_EVENT_SOURCES_H
#define PLUGPROF_RECORDER_SESSION_EVENT_SOURCES_H

#include "recorder/processes/process_table.h"
#include "recorder/session/host.h"

typedef struct EventSources EventSources;

/* Applies every event from before `until`. */
typedef void DrainFunc(void *data, Timestamp until);

EventSources *event_sources_new(ProcessTable *processes, const Host *host);
void event_sources_free(EventSources *sources);
/* Sources are drained in the order in which they were added. */
void event_sources_add(EventSources *sources, DrainFunc *drain, void *data);

/* Applies everything that has happened up to now, and returns that time. Any process may stop
 * meanwhile, and is then freed unless the caller holds a reference. */
Timestamp event_sources_drain(EventSources *sources);
/* The same, and also stops the processes whose exit no source has reported. */
Timestamp event_sources_drain_and_poll(EventSources *sources);

#endif
