/* The recorder's side of the shared memory. A process can reach all of a file that it maps, so each
 * user's processes get a file of their own. Use it on the thread that records. */
#ifndef PLUGPROF_RECORDER_SOURCES_AGENT_SHARED_H
#define PLUGPROF_RECORDER_SOURCES_AGENT_SHARED_H

#include "recorder/sources/agent/shared_file.h"
#include "wire/spin.h"

enum { MAX_SHARED_FILES = 64 }; /* later users share the last */

typedef struct Shared {
    Session *session; /* of the first file; the recorder sleeps on its doorbell */
    SharedFile *files[MAX_SHARED_FILES];
    _Atomic unsigned file_count;
    uid_t users[MAX_SHARED_FILES];
    unsigned user_count;

    /* What each session is told. */
    uint32_t features;
    uint64_t heap_sample;
    bool needs_stamps;
    bool paused, samples_paused;

    bool has_slots; /* for the timer sampler, in each file */
    bool tsc;
    bool expects_request; /* so soon that the next sleep begins with a spin */
    Spinner spinner;
} Shared;

Shared *shared_new(uint64_t heap_sample, GError **error);
/* Agents go dormant. */
void shared_free(Shared *shared);

/* The number of the user's file, which is made if need be. -1 if that fails. */
int shared_file_of_user(Shared *shared, uid_t user);

/* A WIRE_ flag. Before any agent joins. */
void shared_add_feature(Shared *shared, uint32_t feature);
/* Has the agents stamp their events, even if there is only one thread. */
void shared_need_stamps(Shared *shared);
void shared_set_paused(Shared *shared, bool paused);
/* Gives each file slots for the timer sampler. Before any agent joins. */
bool shared_reserve_slots(Shared *shared, GError **error);
void shared_pause_samples(Shared *shared, bool paused);
/* Puts right the words by which agents decide to fall silent. True if a host had changed one. */
bool shared_repair(Shared *shared);
/* How often agents have missed that since the last call. `refused_call` may be NULL. */
uint64_t shared_take_missed(Shared *shared, MissedKind kind, uint32_t *refused_call);

/* Tells waiting agents that we are at work. From any thread, at least once a second. */
static inline void shared_beat(Shared *shared)
{
    for (unsigned i = 0; i < shared->file_count; i++)
        atomic_fetch_add_explicit(&shared->files[i]->session->heartbeat, 1, memory_order_relaxed);
}

/* Sleeps until a doorbell rings, or has rung since the last call, for `milliseconds` at most. */
void shared_sleep(Shared *shared, long milliseconds);

#endif
