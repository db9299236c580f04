#include "agent/door.h"

#include "agent/nap.h"
#include "agent/system.h"

/* Anyone can take over an abstract name once its owner is gone. */
static bool peer_is_trusted(int connection)
{
    struct ucred peer;
    socklen_t size = sizeof peer;

    return syscall(SYS_getsockopt, connection, SOL_SOCKET, SO_PEERCRED, &peer, &size) == 0 &&
           (peer.uid == 0 || peer.uid == geteuid());
}

/* Makes a call that takes a socket and two more arguments, for at most `seconds`. With a timeout
 * set, the host's own signals interrupt it even under SA_RESTART. */
static long call_patiently(int seconds, long number, int connection, void *data, long argument)
{
    Nap nap = { 0 };

    for (int naps = 0; naps < seconds * (1000 / NAP_MS);) {
        const long result = syscall(number, connection, data, argument);

        if (result >= 0 || (errno != EINTR && errno != EAGAIN))
            return result;
        naps += nap_is_over(&nap, errno == EAGAIN);
    }
    return -1;
}

bool door_call(const char *name, DoorMessage *message, int fd, int seconds, int *received)
{
    const long timeout[2] = { 0, NAP_MS * 1000L };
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
        call_patiently(seconds, SYS_connect, connection, &address, address_size) == 0 &&
        peer_is_trusted(connection) &&
        call_patiently(seconds, SYS_sendmsg, connection, door_packet_to_send(&packet, message, fd),
                       MSG_NOSIGNAL) == sizeof *message &&
        call_patiently(seconds, SYS_recvmsg, connection, door_packet_to_receive(&packet, message),
                       MSG_CMSG_CLOEXEC) == sizeof *message;

    if (answered) {
        *received = door_packet_fd(&packet);
        message->text[DOOR_MAX_TEXT] = 0;
    }
    system_close(connection);
    return answered;
}
