/* The recorder's socket. A thread of its own takes each message in, so that no caller can hold up
 * the recording; the recorder's thread answers. */
#ifndef PLUGPROF_RECORDER_SOURCES_AGENT_CONTROL_SOCKET_H
#define PLUGPROF_RECORDER_SOURCES_AGENT_CONTROL_SOCKET_H

#include <glib.h>

#include "wire/session.h"
#include "wire/socket.h"

typedef struct ControlSocket ControlSocket;

typedef struct {
    ControlMessage message; /* overwrite it with the reply */
    pid_t pid;
    bool is_owner; /* our own user or root; anyone else descends from the host, and joins or leaves
                    */
    int received;  /* a descriptor, or -1; closed with the visit unless it is taken */
    int connection;
} ControlRequest;

/* Binds a name of its own making. Callers queue up until control_socket_listen(). */
ControlSocket *control_socket_new(GError **error);
void control_socket_free(ControlSocket *door);
const char *control_socket_name(const ControlSocket *door);

/* Starts the thread, which rings the session's doorbell for each visit. */
void control_socket_listen(ControlSocket *door, Session *session, pid_t host);

/* The next visit, or NULL. */
ControlRequest *control_socket_next_request(ControlSocket *door);
/* Sends the reply, with `fd` unless that is -1, and frees the visit. */
void control_request_finish(ControlRequest *visit, int fd);

#endif
