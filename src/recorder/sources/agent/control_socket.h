/* The recorder's socket. A thread of its own receives the requests, so that no client can hold up
 * the recording or another client. The recorder's thread answers them. */
#ifndef PLUGPROF_RECORDER_SOURCES_AGENT_CONTROL_SOCKET_H
#define PLUGPROF_RECORDER_SOURCES_AGENT_CONTROL_SOCKET_H

#include <glib.h>

#include "wire/session.h"
#include "wire/socket.h"

typedef struct ControlSocket ControlSocket;

typedef struct {
    ControlMessage message; /* overwrite it with the reply */
    pid_t pid;
    uid_t uid;
    /* The client is our own user or root. Any other descends from the host, and may only join or
     * leave. */
    bool is_owner;
    int received; /* a descriptor, or -1; closed with the request unless it is taken */
    int connection;
} ControlRequest;

/* Binds a random name. Clients queue up until control_socket_listen(). */
ControlSocket *control_socket_new(GError **error);
void control_socket_free(ControlSocket *server);
const char *control_socket_name(const ControlSocket *server);

/* Starts the thread, which rings the session's doorbell for each request. */
void control_socket_listen(ControlSocket *server, Session *session, pid_t host);

/* The next request, or NULL. */
ControlRequest *control_socket_next_request(ControlSocket *server);
/* Makes the request's message a reply with no values. `code` is 0 or an errno value. */
void control_request_set_reply(ControlRequest *request, int code, const char *format, ...)
    G_GNUC_PRINTF(3, 4);
/* Sends the reply, with `fd` unless that is -1, and frees the request. */
void control_request_finish(ControlRequest *request, int fd);

#endif
