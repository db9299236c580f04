/* Starts the host in two steps, so that it can be watched from its first instruction. */
#ifndef PLUGPROF_RECORDER_SESSION_LAUNCH_H
#define PLUGPROF_RECORDER_SESSION_LAUNCH_H

#include <glib.h>
#include <stdbool.h>
#include <sys/types.h>

typedef struct {
    pid_t pid;
    int socket;
    const char *command;
} Launch;

/* Forks a child that waits. It inherits our signal dispositions, limits and descriptors as they
 * are now, so call this before changing any. */
bool launch_prepare(Launch *launch, char **argv, char **environment, GError **error);
/* Has the child exec. The error, if it cannot, is G_SPAWN_ERROR_NOENT or G_SPAWN_ERROR_NOEXEC. */
bool launch_release(Launch *launch, GError **error);
/* Has the child exit instead. */
void launch_abandon(Launch *launch);

#endif
