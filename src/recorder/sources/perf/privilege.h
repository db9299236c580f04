/* The kernel takes a process's perf events away when it execs a setuid or unreadable program. */
#ifndef PLUGPROF_RECORDER_SOURCES_PERF_PRIVILEGE_H
#define PLUGPROF_RECORDER_SOURCES_PERF_PRIVILEGE_H

#include "recorder/sources/queue/events.h"

/* Whether `event`, which looks like the end of a main thread, was such an exec. False once the
 * process has really ended. */
bool is_privileged_exec(const Event *event);

#endif
