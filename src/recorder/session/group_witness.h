/* A child process that stays in our process group with every signal blocked.
 *
 * A signal does not say whether it was sent to one process or to its group; the witness can tell,
 * since it then has the same signal pending. It also runs while the recorder is stopped. */
#ifndef PLUGPROF_RECORDER_SESSION_GROUP_WITNESS_H
#define PLUGPROF_RECORDER_SESSION_GROUP_WITNESS_H

#include <stdbool.h>
#include <sys/types.h>

/* With all signals blocked, and before any thread is started. Returns its pid, or -1. */
pid_t group_witness_start(pid_t host);
void group_witness_stop(void);

/* Whether it has received signal `number` since it was last asked. Call it with all signals
 * blocked; it is async-signal-safe. */
bool group_witness_received(int number);

/* Until the next call, has it send us SIGCONT whenever the host is not stopped. */
void group_witness_watch_host(void);

/* Whether job control has stopped the process, and no SIGCONT has come since. */
bool is_stopped_by_signal(pid_t pid);

#endif
