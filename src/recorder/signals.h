/* What the recorder's process does about signals. */
#ifndef PLUGPROF_RECORDER_SIGNALS_H
#define PLUGPROF_RECORDER_SIGNALS_H

#include <stdbool.h>
#include <sys/types.h>

/* After the host has been forked, which must inherit none of this. */
void signals_take_over(void);

/* While `host` is not 0, SIGTERM and a SIGHUP that someone sent us are passed on to it. SIGINT and
 * SIGQUIT are not: the terminal has sent it those itself, and it decides whether to end. */
void signals_set_host(pid_t host);

/* Whether one of those four has come while there was no host. */
bool signals_ask_to_finish(void);

#endif
