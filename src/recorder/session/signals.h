/* What the recorder's process does about signals. */
#ifndef PLUGPROF_RECORDER_SESSION_SIGNALS_H
#define PLUGPROF_RECORDER_SESSION_SIGNALS_H

#include <stdbool.h>
#include <sys/types.h>

/* After `host` has been forked, which must inherit none of this, and before any thread is started.
 *
 * While there is a host, SIGINT, SIGQUIT, SIGTERM and SIGHUP are its business. One that was sent to
 * us alone is passed on; one that went to the process group, like Ctrl-C, has reached it already.
 * Telling them apart takes a child process, which ends with signals_release_host(). */
void signals_take_over(pid_t host);
void signals_release_host(void);

/* Whether one of those four has come while there was no host. */
bool signals_ask_to_finish(void);

#endif
