#include "agent/door.h"

#include "agent/system.h"

/* Anyone can take over an abstract name once its owner is gone. */
static bool peer_is_trusted(int connection)
{
    struct ucred peer;
    socklen_t size = sizeof peer;

    return syscall(SYS_getsockopt, connection, SOL_SOCKET, SO_PEERCRED, &peer, &size) == 0 &&
           (peer.uid == 0 || peer.uid == geteuid());
}

/* With a timeout set, the host's own signals interrupt even under SA_RESTART. */
#define RETRIED(...) TEMP_FAILURE_RETRY(syscall(__VA_ARGS__))

bool door_call(const char *name, DoorMessage *message, int fd, int seconds, int *received)
{
    const long timeout[2] = { seconds, 0 };
    const int connection = (int)syscall(SYS_socket, AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0);
    struct sockaddr_un address;
    const socklen_t address_size = door_address(name, &address);
    DoorPacket packet;

    *received = -1;
    if (connection < 0)
        return false;
    syscall(SYS_setsockopt, connection, SOL_SOCKET, SO_SNDTIMEO, timeout, sizeof timeout);
    syscall(SYS_setsockopt, connection, SOL_SOCKET, SO_RCVTIMEO, timeout, sizeof timeout);

    const bool answered =
        RETRIED(SYS_connect, connection, &address, address_size) == 0 &&
        peer_is_trusted(connection) &&
        RETRIED(SYS_sendmsg, connection, door_packet_to_send(&packet, message, fd), MSG_NOSIGNAL) ==
            sizeof *message &&
        RETRIED(SYS_recvmsg, connection, door_packet_to_receive(&packet, message),
                MSG_CMSG_CLOEXEC) == sizeof *message;

    if (answered) {
        *received = door_packet_fd(&packet);
        message->text[DOOR_MAX_TEXT] = 0;
    }
    system_close(connection);
    return answered;
}
