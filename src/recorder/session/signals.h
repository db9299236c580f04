/* Signals and job control. A shell takes the recorder for the host that it launched, so the
 * recorder passes signals on to the host, and stops when the host stops. */
#ifndef PLUGPROF_RECORDER_SESSION_SIGNALS_H
#define PLUGPROF_RECORDER_SESSION_SIGNALS_H

#include <stdbool.h>
#include <sys/types.h>

/* After `host` has been forked, which must inherit none of this, and before any thread is started.
 * `host` is 0 if we did not launch it.
 *
 * While there is a host, no signal that can be caught ends or stops the recorder. One that was sent
 * to us alone is passed on. One that went to the process group, like Ctrl-C, has reached the host
 * already, unless the host has left the group. */
void signals_take_over(pid_t host);
/* The child that signals_take_over() has started for itself, or 0. */
pid_t signals_helper(void);
/* The host has ended. */
void signals_release_host(void);

/* The host was stopped by signal `number`. Returns when the job has been continued. */
void signals_follow_host_stop(int number);

/* Whether SIGINT, SIGQUIT, SIGTERM or SIGHUP has come while there was no host. */
bool signals_ask_to_finish(void);

#endif
