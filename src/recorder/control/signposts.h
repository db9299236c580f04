/* Lets `plugprof control` find the door of a process's recorder without knocking at any other.
 *
 * For each process, a recorder binds an abstract name, DOOR.for.PID, at which nobody listens. The
 * kernel lists such names, and removes them however the recorder ends. */
#ifndef PLUGPROF_RECORDER_CONTROL_SIGNPOSTS_H
#define PLUGPROF_RECORDER_CONTROL_SIGNPOSTS_H

#include <glib.h>
#include <sys/types.h>

typedef struct Signposts Signposts;

Signposts *signposts_new(const char *door);
void signposts_free(Signposts *signposts);

/* Adding one twice does no harm. */
void signposts_add(Signposts *signposts, pid_t pid);
void signposts_remove(Signposts *signposts, pid_t pid);

/* The doors of the recorders that claim to record `pid`, or to be it. Anyone can make the claim. */
GStrv signposts_find(pid_t pid, GError **error);
/* The pid in a door's name. */
pid_t signposts_recorder(const char *door);

#endif
