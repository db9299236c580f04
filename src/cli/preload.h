/* How a library of ours is named in a host's LD_PRELOAD. */
#ifndef PLUGPROF_CLI_PRELOAD_H
#define PLUGPROF_CLI_PRELOAD_H

#include <glib.h>

/* An entry that gives each process the build of `name` for its own platform, or NULL and an error.
 *
 * LD_PRELOAD cannot hold a space, a colon or a dollar sign, so such a path is reached through a
 * link. The link is never removed: a daemon may keep the variable long after we have gone, and
 * another user could then put a library of their own at that path. */
char *preload_entry(const char *name, GError **error);

#endif
