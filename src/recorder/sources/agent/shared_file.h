/* One memory file that agents map: a Session, and its channels. Create and free it on the thread
 * that records: agents take that thread's death for the recorder's. */
#ifndef PLUGPROF_RECORDER_SOURCES_AGENT_SHARED_FILE_H
#define PLUGPROF_RECORDER_SOURCES_AGENT_SHARED_FILE_H

#include <glib.h>

#include "wire/session.h"

typedef struct {
    Session *session;
    int fd;
    unsigned capacity; /* in channels */
    void *slots;       /* see wire/samples.h; or NULL */
    unsigned slot_count;

    Session *watched; /* the session whose doorbell the recorder sleeps on, if that is another */
    GThread *relay;   /* passes this one's doorbell on to it */
    _Atomic bool is_closing;
} SharedFile;

/* `watched` is NULL for the first file. */
SharedFile *shared_file_new(Session *watched, GError **error);
/* Its agents go dormant. */
void shared_file_free(SharedFile *file);

/* Sets the first channels aside as slots for samples. Before any agent joins. */
bool shared_file_reserve_slots(SharedFile *file, GError **error);

/* NULL if `index` is past the capacity, or memory has run out. */
Channel *shared_file_map_channel(SharedFile *file, unsigned index);
/* Unmaps it. With `reuse`, its writer is gone, and the next thread may have it. */
void shared_file_release_channel(SharedFile *file, unsigned index, Channel *channel, bool reuse);

/* Wakes the agents that wait on a word of the shared memory. */
void shared_wake(_Atomic uint32_t *word);
/* Ends session_sleep(). From any thread. */
void session_ring(Session *session);
/* Sleeps until the doorbell rings, or has rung since the last call, for under a second. Returns
 * whether it rang. */
bool session_sleep(Session *session, long milliseconds);

#endif
