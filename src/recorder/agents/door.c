#include "recorder/agents/door.h"

#include <errno.h>
#include <stdio.h>

#include "recorder/process/procfs.h"
#include "wire/control.h"

struct Door {
    char name[DOOR_NAME_SIZE];
    int socket;
    pid_t host;
    Session *session;
    GThread *thread;
    GAsyncQueue *visits;
};

static void visit_free(void *data)
{
    Visit *visit = data;

    if (visit->received >= 0)
        close(visit->received);
    close(visit->connection);
    g_free(visit);
}

void visit_finish(Visit *visit, int fd)
{
    DoorPacket packet;

    sendmsg(visit->connection, door_packet_to_send(&packet, &visit->message, fd),
            MSG_NOSIGNAL | MSG_DONTWAIT);
    visit_free(visit);
}

Door *door_new(GError **error)
{
    Door *door = g_new0(Door, 1);
    struct sockaddr_un address;

    g_snprintf(door->name, sizeof door->name, "plugprof.%d.%08x%08x", getpid(), g_random_int(),
               g_random_int());
    door->visits = g_async_queue_new_full(visit_free);
    door->socket = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0);

    const socklen_t size = door_address(door->name, &address);
    if (door->socket >= 0 && bind(door->socket, (struct sockaddr *)&address, size) == 0 &&
        listen(door->socket, SOMAXCONN) == 0)
        return door;
    g_set_error(error, G_FILE_ERROR, G_FILE_ERROR_FAILED,
                "cannot open the socket by which the host reaches the recorder: %s. Allow Unix "
                "sockets in this sandbox",
                g_strerror(errno));
    door_free(door);
    return NULL;
}

void door_free(Door *door)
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

const char *door_name(const Door *door)
{
    return door->name;
}

static bool receive(Visit *visit)
{
    const struct timeval patience = { .tv_sec = 2 };
    DoorPacket packet;

    setsockopt(visit->connection, SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof patience);

    const ssize_t size = TEMP_FAILURE_RETRY(recvmsg(
        visit->connection, door_packet_to_receive(&packet, &visit->message), MSG_CMSG_CLOEXEC));
    visit->received = size > 0 ? door_packet_fd(&packet) : -1;
    visit->message.text[DOOR_MAX_TEXT] = 0;
    return size == sizeof visit->message && visit->message.version == WIRE_VERSION;
}

/* A host that gives up its privileges and then runs another program still belongs to the run. */
static bool admit(const Door *door, Visit *visit)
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
           (visit->message.code == DOOR_JOIN || visit->message.code == DOOR_LEAVE);
}

static void *take_visits(void *data)
{
    Door *door = data;

    for (;;) {
        const int connection = accept4(door->socket, NULL, NULL, SOCK_CLOEXEC);

        if (connection < 0 && errno == EINVAL)
            return NULL; /* shut down */
        if (connection < 0) {
            g_usleep(1000); /* out of descriptors, perhaps */
            continue;
        }

        Visit *visit = g_new0(Visit, 1);
        visit->connection = connection;
        visit->received = -1;
        if (admit(door, visit)) {
            g_async_queue_push(door->visits, visit);
            session_ring(door->session);
        } else {
            visit_free(visit);
        }
    }
}

void door_listen(Door *door, Session *session, pid_t host)
{
    door->session = session;
    door->host = host;
    door->thread = g_thread_new("door", take_visits, door);
}

Visit *door_next_visit(Door *door)
{
    return g_async_queue_try_pop(door->visits);
}
