/* Which calls of real-time functions the calling thread has open. */
#ifndef PLUGPROF_AGENT_CALLS_REALTIME_H
#define PLUGPROF_AGENT_CALLS_REALTIME_H

#include "agent/probes/handler.h"

void realtime_begin(const ProbeFrame *frame, uint32_t function, bool may_be_hosts);
/* `id` is the probe_call_id() at the entry. */
void realtime_end(uintptr_t id);

/* At the entry of a function of an allocator like malloc, which has a probe of another kind. The
 * vector registers must have been saved. */
void realtime_note_allocation(const ProbeFrame *frame, uint64_t size);
void realtime_note_free(const ProbeFrame *frame);

#endif
