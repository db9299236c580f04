/* How to reach a recorder: one message and one reply, on a SOCK_SEQPACKET socket in the abstract
 * namespace. The connection lasts no longer, so a host holds no descriptor of ours. */
#ifndef PLUGPROF_WIRE_SOCKET_H
#define PLUGPROF_WIRE_SOCKET_H

#include <stddef.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>

#include "wire/events.h"

/* A function that libc has from release 2.28 on, the oldest in which an agent joins. */
#define GLIBC_2_28_SYMBOL "statx"

/* The variable in which a host's environment carries the socket's name. */
#define SOCKET_VARIABLE "PLUGPROF_RECORDER"

enum {
    WIRE_VERSION = 9, /* of everything in this folder */
    SOCKET_NAME_SIZE = 64,
    CONTROL_MAX_TEXT = 4095,
};

/* Either way. A descriptor may come with it: the sender's /proc/self/mem, or the shared memory. */
typedef struct {
    uint32_t version;
    int32_t code; /* a MessageKind; in a reply 0, or an errno value with the reason in `text` */
    WireU64 values[4];
    char text[CONTROL_MAX_TEXT + 1];
} ControlMessage;

typedef enum {
    AGENT_UNDECIDED, /* the next call into the agent looks for a recorder */
    AGENT_FORWARDS,
    AGENT_SAMPLES,
    AGENT_RECORDS,
} AgentMode;

/* Exported under this name. A recorder wakes a dormant agent through the host's memory: it writes
 * `socket_name`, then sets `mode` to AGENT_UNDECIDED. The agent joins at its next hook. */
#define AGENT_SWITCH_SYMBOL "plugprof_agent_switch"
typedef struct {
    _Atomic uint32_t mode;
    char socket_name[SOCKET_NAME_SIZE];
    _Atomic uint32_t remote_calls; /* rises at the end of each call that a recorder has injected */
} AgentSwitch;

/* void (const char *socket_name): joins at once. A recorder has a thread of the host call it. */
#define AGENT_JOIN_SYMBOL "plugprof_agent_join"

static inline socklen_t control_socket_address(const char *name, struct sockaddr_un *address)
{
    const size_t length = strnlen(name, SOCKET_NAME_SIZE - 1);

    *address = (struct sockaddr_un){ .sun_family = AF_UNIX };
    memcpy(address->sun_path + 1, name, length);
    return (socklen_t)(offsetof(struct sockaddr_un, sun_path) + 1 + length);
}

/* A msghdr for one ControlMessage and one descriptor. It points into itself: do not copy it. */
typedef struct {
    struct msghdr header;
    struct iovec body;
    _Alignas(struct cmsghdr) char control[CMSG_SPACE(sizeof(int))];
} ControlPacket;

static inline struct msghdr *control_packet_to_receive(ControlPacket *packet,
                                                       ControlMessage *message)
{
    *packet = (ControlPacket){ .body = { message, sizeof *message } };
    packet->header = (struct msghdr){ .msg_iov = &packet->body,
                                      .msg_iovlen = 1,
                                      .msg_control = packet->control,
                                      .msg_controllen = CMSG_LEN(sizeof(int)) };
    return &packet->header;
}

/* `fd` may be -1. */
static inline struct msghdr *control_packet_to_send(ControlPacket *packet, ControlMessage *message,
                                                    int fd)
{
    struct msghdr *header = control_packet_to_receive(packet, message);
    const struct cmsghdr rights = { CMSG_LEN(sizeof fd), SOL_SOCKET, SCM_RIGHTS };

    message->version = WIRE_VERSION;
    memcpy(packet->control, &rights, sizeof rights);
    memcpy(packet->control + CMSG_LEN(0), &fd, sizeof fd);
    if (fd < 0)
        header->msg_controllen = 0;
    return header;
}

/* The descriptor that was received, or -1. */
static inline int control_packet_fd(ControlPacket *packet)
{
    const struct cmsghdr *rights = CMSG_FIRSTHDR(&packet->header);
    int fd = -1;

    if (rights && rights->cmsg_type == SCM_RIGHTS && rights->cmsg_len == CMSG_LEN(sizeof fd))
        memcpy(&fd, CMSG_DATA(rights), sizeof fd);
    return fd;
}

#endif
