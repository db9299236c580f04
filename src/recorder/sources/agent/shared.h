/* The recorder's side of the shared memory. Create and free it on the thread that records: agents
 * take that thread's death for the recorder's. */
#ifndef PLUGPROF_RECORDER_SOURCES_AGENT_SHARED_H
#define PLUGPROF_RECORDER_SOURCES_AGENT_SHARED_H

#include <glib.h>

#include "wire/session.h"
#include "wire/spin.h"

typedef struct {
    Session *session;
    int fd;
    unsigned capacity; /* in channels */
    bool tsc;
    bool paused;
    bool expects_request; /* so soon that the next sleep begins with a spin */
    Spinner spinner;
} Shared;

/* `features` are WIRE_ flags; WIRE_TSC is added where it holds. */
Shared *shared_new(uint32_t features, uint64_t heap_sample, GError **error);
/* Agents go dormant. */
void shared_free(Shared *shared);

void shared_set_paused(Shared *shared, bool paused);
/* Puts right the words by which agents decide to fall silent. True if a host had changed one. */
bool shared_repair(Shared *shared);

/* NULL if `index` is past the capacity, or memory has run out. */
Channel *shared_map_channel(Shared *shared, unsigned index);
/* Unmaps it. With `reuse`, its writer is gone, and the next thread may have it. */
void shared_release_channel(Shared *shared, unsigned index, Channel *channel, bool reuse);

/* Tells waiting agents that we are at work. Call it at least once a second. */
static inline void shared_beat(Shared *shared)
{
    atomic_fetch_add_explicit(&shared->session->heartbeat, 1, memory_order_relaxed);
}

/* Wakes the agents that wait on a word of the shared memory. */
void shared_wake(_Atomic uint32_t *word);
/* Ends shared_sleep(). From any thread. */
void session_ring(Session *session);
/* Sleeps until the doorbell rings, or has rung since the last call, for `milliseconds` at most. */
void shared_sleep(Shared *shared, long milliseconds);

#endif
