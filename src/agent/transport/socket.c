#include "agent/transport/socket.h"

#include "agent/os/system.h"
#include "agent/os/timed_wait.h"

/* Anyone can take over an abstract name once its owner is gone. */
static bool peer_is_trusted(int connection)
{
    struct ucred peer;
    socklen_t size = sizeof peer;

    return system_call(SYS_getsockopt, connection, SOL_SOCKET, SO_PEERCRED, &peer, &size) == 0 &&
           (peer.uid == 0 || peer.uid == system_user());
}

bool control_socket_call(const char *name, ControlMessage *message, int fd, int seconds,
                         int *received)
{
    const int connection = (int)system_call(SYS_socket, AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0);
    struct sockaddr_un address;
    const socklen_t address_size = control_socket_address(name, &address);
    ControlPacket packet;

    *received = -1;
    if (connection < 0)
        return false;
    timed_wait_limit_socket(connection);

    const bool answered =
        timed_socket_call(seconds, SYS_connect, connection, &address, address_size) == 0 &&
        peer_is_trusted(connection) &&
        timed_socket_call(seconds, SYS_sendmsg, connection,
                          control_packet_to_send(&packet, message, fd),
                          MSG_NOSIGNAL) == sizeof *message &&
        timed_socket_call(seconds, SYS_recvmsg, connection,
                          control_packet_to_receive(&packet, message),
                          MSG_CMSG_CLOEXEC) == sizeof *message;

    if (answered) {
        *received = control_packet_fd(&packet);
        message->text[CONTROL_MAX_TEXT] = 0;
    }
    system_close(connection);
    return answered;
}
