#include "recorder/sources/agent/control_socket.h"

#include <errno.h>
#include <stdio.h>

#include "recorder/os/procfs.h"
#include "wire/control.h"

struct ControlSocket {
    char name[SOCKET_NAME_SIZE];
    int socket;
    pid_t host;
    Session *session;
    GThread *thread;
    GAsyncQueue *visits;
};

static void control_request_free(void *data)
{
    ControlRequest *visit = data;

    if (visit->received >= 0)
        close(visit->received);
    close(visit->connection);
    g_free(visit);
}

void control_request_finish(ControlRequest *visit, int fd)
{
    ControlPacket packet;

    sendmsg(visit->connection, control_packet_to_send(&packet, &visit->message, fd),
            MSG_NOSIGNAL | MSG_DONTWAIT);
    control_request_free(visit);
}

ControlSocket *control_socket_new(GError **error)
{
    ControlSocket *door = g_new0(ControlSocket, 1);
    struct sockaddr_un address;

    g_snprintf(door->name, sizeof door->name, "plugprof.%d.%08x%08x", getpid(), g_random_int(),
               g_random_int());
    door->visits = g_async_queue_new_full(control_request_free);
    door->socket = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0);

    const socklen_t size = control_socket_address(door->name, &address);
    if (door->socket >= 0 && bind(door->socket, (struct sockaddr *)&address, size) == 0 &&
        listen(door->socket, SOMAXCONN) == 0)
        return door;
    g_set_error(error, G_FILE_ERROR, G_FILE_ERROR_FAILED,
                "cannot open the socket by which the host reaches the recorder: %s. Allow Unix "
                "sockets in this sandbox",
                g_strerror(errno));
    control_socket_free(door);
    return NULL;
}

void control_socket_free(ControlSocket *door)
{
    if (door->thread) {
        shutdown(door->socket, SHUT_RDWR);
        g_thread_join(door->thread);
    }
    if (door->socket >= 0)
        close(door->socket);
    g_async_queue_unref(door->visits);
    g_free(door);
}

const char *control_socket_name(const ControlSocket *door)
{
    return door->name;
}

static bool receive(ControlRequest *visit)
{
    const struct timeval patience = { .tv_sec = 2 };
    ControlPacket packet;

    setsockopt(visit->connection, SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof patience);

    const ssize_t size = TEMP_FAILURE_RETRY(recvmsg(
        visit->connection, control_packet_to_receive(&packet, &visit->message), MSG_CMSG_CLOEXEC));
    visit->received = size > 0 ? control_packet_fd(&packet) : -1;
    visit->message.text[CONTROL_MAX_TEXT] = 0;
    return size == sizeof visit->message && visit->message.version == WIRE_VERSION;
}

/* A host that gives up its privileges and then runs another program still belongs to the run. */
static bool admit(const ControlSocket *door, ControlRequest *visit)
{
    struct ucred peer;
    socklen_t size = sizeof peer;

    if (getsockopt(visit->connection, SOL_SOCKET, SO_PEERCRED, &peer, &size) != 0)
        return false;
    visit->pid = peer.pid;
    visit->is_owner = peer.uid == 0 || peer.uid == geteuid();
    if (visit->is_owner)
        return receive(visit);
    return (procfs_descends_from(peer.pid, door->host) ||
            procfs_descends_from(peer.pid, getpid())) &&
           receive(visit) &&
           (visit->message.code == CONTROL_JOIN || visit->message.code == CONTROL_LEAVE);
}

static void *take_visits(void *data)
{
    ControlSocket *door = data;

    for (;;) {
        const int connection = accept4(door->socket, NULL, NULL, SOCK_CLOEXEC);

        if (connection < 0 && errno == EINVAL)
            return NULL; /* shut down */
        if (connection < 0) {
            g_usleep(1000); /* out of descriptors, perhaps */
            continue;
        }

        ControlRequest *visit = g_new0(ControlRequest, 1);
        visit->connection = connection;
        visit->received = -1;
        if (admit(door, visit)) {
            g_async_queue_push(door->visits, visit);
            session_ring(door->session);
        } else {
            control_request_free(visit);
        }
    }
}

void control_socket_listen(ControlSocket *door, Session *session, pid_t host)
{
    door->session = session;
    door->host = host;
    door->thread = g_thread_new("door", take_visits, door);
}

ControlRequest *control_socket_next_request(ControlSocket *door)
{
    return g_async_queue_try_pop(door->visits);
}
