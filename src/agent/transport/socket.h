/* One exchange with a recorder's socket. */
#ifndef PLUGPROF_AGENT_TRANSPORT_SOCKET_H
#define PLUGPROF_AGENT_TRANSPORT_SOCKET_H

#include "wire/socket.h"

/* Sends `message` with `fd`, which may be -1, and overwrites it with the reply. False if no
 * recorder of this user or root answers within `seconds`. `received` gets the reply's descriptor,
 * or -1. Changes errno. */
bool control_socket_call(const char *name, ControlMessage *message, int fd, int seconds,
                         int *received);

#endif
