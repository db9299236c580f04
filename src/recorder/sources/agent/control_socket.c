#include "recorder/sources/agent/control_socket.h"

#include <errno.h>
#include <poll.h>
#include <stdio.h>

#include "recorder/os/procfs.h"
#include "recorder/sources/agent/shared.h"
#include "wire/control.h"

/* Of clients that have connected and sent nothing yet. Past it, the oldest is dropped. */
enum { MAX_SILENT_CLIENTS = 256 };

struct ControlSocket {
    char name[SOCKET_NAME_SIZE];
    int socket;
    pid_t host;
    Session *session;
    GThread *thread;
    GAsyncQueue *requests;
};

static void control_request_free(void *data)
{
    ControlRequest *request = data;

    if (request->received >= 0)
        close(request->received);
    close(request->connection);
    g_free(request);
}

void control_request_set_reply(ControlRequest *request, int code, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    g_autofree char *text = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    request->message = (ControlMessage){ .code = code };
    g_strlcpy(request->message.text, text, sizeof request->message.text);
}

void control_request_finish(ControlRequest *request, int fd)
{
    ControlPacket packet;

    sendmsg(request->connection, control_packet_to_send(&packet, &request->message, fd),
            MSG_NOSIGNAL | MSG_DONTWAIT);
    control_request_free(request);
}

ControlSocket *control_socket_new(GError **error)
{
    ControlSocket *server = g_new0(ControlSocket, 1);
    struct sockaddr_un address;

    g_snprintf(server->name, sizeof server->name, "plugprof.%d.%08x%08x", getpid(), g_random_int(),
               g_random_int());
    server->requests = g_async_queue_new_full(control_request_free);
    server->socket = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);

    const socklen_t size = control_socket_address(server->name, &address);
    if (server->socket >= 0 && bind(server->socket, (struct sockaddr *)&address, size) == 0 &&
        listen(server->socket, SOMAXCONN) == 0)
        return server;
    g_set_error(error, G_FILE_ERROR, G_FILE_ERROR_FAILED,
                "cannot open the socket by which the host reaches the recorder: %s. Allow Unix "
                "sockets in this sandbox",
                g_strerror(errno));
    control_socket_free(server);
    return NULL;
}

void control_socket_free(ControlSocket *server)
{
    if (server->thread) {
        shutdown(server->socket, SHUT_RDWR);
        g_thread_join(server->thread);
    }
    if (server->socket >= 0)
        close(server->socket);
    g_async_queue_unref(server->requests);
    g_free(server);
}

const char *control_socket_name(const ControlSocket *server)
{
    return server->name;
}

/* A host that gives up its privileges and then runs another program still belongs to the run. */
static ControlRequest *accept_client(const ControlSocket *server)
{
    const int connection = accept4(server->socket, NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK);
    struct ucred peer;
    socklen_t size = sizeof peer;

    if (connection < 0) {
        g_usleep(1000); /* out of descriptors, perhaps */
        return NULL;
    }
    if (getsockopt(connection, SOL_SOCKET, SO_PEERCRED, &peer, &size) == 0) {
        const ControlRequest request = { .pid = peer.pid,
                                         .uid = peer.uid,
                                         .is_owner = peer.uid == 0 || peer.uid == geteuid(),
                                         .received = -1,
                                         .connection = connection };

        if (request.is_owner || procfs_descends_from(peer.pid, server->host) ||
            procfs_descends_from(peer.pid, getpid()))
            return g_memdup2(&request, sizeof request);
    }
    close(connection);
    return NULL;
}

static bool receive(ControlRequest *request)
{
    ControlMessage *message = &request->message;
    ControlPacket packet;
    const ssize_t size =
        recvmsg(request->connection, control_packet_to_receive(&packet, message), MSG_CMSG_CLOEXEC);

    request->received = size > 0 ? control_packet_fd(&packet) : -1;
    message->text[CONTROL_MAX_TEXT] = 0;
    return size == sizeof *message && message->version == WIRE_VERSION &&
           (request->is_owner || message_is((uint32_t)message->code, FROM_ANY_USER));
}

static void pass_on(ControlSocket *server, ControlRequest *request)
{
    if (receive(request)) {
        g_async_queue_push(server->requests, request);
        session_ring(server->session);
    } else {
        control_request_free(request);
    }
}

static void *receive_requests(void *data)
{
    ControlSocket *server = data;
    g_autoptr(GPtrArray) silent = g_ptr_array_new_with_free_func(control_request_free);
    struct pollfd watched[MAX_SILENT_CLIENTS + 1];

    for (;;) {
        const guint count = silent->len;

        for (guint i = 0; i < count; i++)
            watched[i] =
                (struct pollfd){ ((ControlRequest *)silent->pdata[i])->connection, POLLIN };
        watched[count] = (struct pollfd){ server->socket, POLLIN };
        if (poll(watched, count + 1, -1) < 0)
            continue;
        if (watched[count].revents & POLLHUP)
            return NULL; /* shut down */

        for (guint i = 0, kept = 0; i < count; i++) {
            if (watched[i].revents)
                pass_on(server, g_ptr_array_steal_index(silent, kept));
            else
                kept++;
        }

        ControlRequest *client = watched[count].revents ? accept_client(server) : NULL;
        if (client && silent->len == MAX_SILENT_CLIENTS)
            g_ptr_array_remove_index(silent, 0);
        if (client)
            g_ptr_array_add(silent, client);
    }
}

void control_socket_listen(ControlSocket *server, Session *session, pid_t host)
{
    server->session = session;
    server->host = host;
    server->thread = g_thread_new("control-socket", receive_requests, server);
}

ControlRequest *control_socket_next_request(ControlSocket *server)
{
    return g_async_queue_try_pop(server->requests);
}
