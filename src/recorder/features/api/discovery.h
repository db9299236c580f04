/* Lets `plugprof control` find the socket of a process's recorder without connecting to any other.
 *
 * For each process, a recorder binds an abstract name, SOCKET.for.PID, at which nobody listens. The
 * kernel lists such names, and removes them however the recorder ends. */
#ifndef PLUGPROF_RECORDER_FEATURES_API_DISCOVERY_H
#define PLUGPROF_RECORDER_FEATURES_API_DISCOVERY_H

#include <glib.h>
#include <sys/types.h>

typedef struct Discovery Discovery;

Discovery *discovery_new(const char *socket_name);
void discovery_free(Discovery *discovery);

/* Adding one twice does no harm. */
void discovery_add(Discovery *discovery, pid_t pid);
void discovery_remove(Discovery *discovery, pid_t pid);

/* The socket names of the recorders that claim to record `pid`, or to be it. Anyone can make the
 * claim. */
GStrv discovery_find(pid_t pid, GError **error);
/* The pid in a socket's name. */
pid_t discovery_recorder(const char *socket_name);

#endif
