/* The recorder's socket. A thread of its own takes each message in, so that no caller can hold up
 * the recording; the recorder's thread answers. */
#ifndef PLUGPROF_RECORDER_AGENTS_DOOR_H
#define PLUGPROF_RECORDER_AGENTS_DOOR_H

#include <glib.h>

#include "wire/door.h"
#include "wire/session.h"

typedef struct Door Door;

typedef struct {
    DoorMessage message; /* overwrite it with the reply */
    pid_t pid;
    bool is_owner; /* our own user or root; anyone else descends from the host, and joins or leaves
                    */
    int received;  /* a descriptor, or -1; closed with the visit unless it is taken */
    int connection;
} Visit;

/* Binds a name of its own making. Callers queue up until door_listen(). */
Door *door_new(GError **error);
void door_free(Door *door);
const char *door_name(const Door *door);

/* Starts the thread, which rings the session's doorbell for each visit. */
void door_listen(Door *door, Session *session, pid_t host);

/* The next visit, or NULL. */
Visit *door_next_visit(Door *door);
/* Sends the reply, with `fd` unless that is -1, and frees the visit. */
void visit_finish(Visit *visit, int fd);

#endif
