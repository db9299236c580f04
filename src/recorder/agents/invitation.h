/* Wakes the dormant agent of a running process, without stopping or signalling it. */
#ifndef PLUGPROF_RECORDER_AGENTS_INVITATION_H
#define PLUGPROF_RECORDER_AGENTS_INVITATION_H

#include "recorder/process/task.h"

/* The agent comes to `door` at the process's next allocation. False if there is no agent, or the
 * process's memory cannot be written. */
bool invitation_send(Process *process, const char *door);

#endif
