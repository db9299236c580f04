/* Wakes the dormant agent of a running process, without stopping or signalling it. */
#ifndef PLUGPROF_RECORDER_SOURCES_AGENT_ACTIVATION_H
#define PLUGPROF_RECORDER_SOURCES_AGENT_ACTIVATION_H

#include "recorder/model/task.h"

/* Whether a running process has an agent with hooks, as against a library that it links. */
bool agent_is_preloaded(pid_t pid);

/* The agent comes to `socket_name` at the process's next allocation. False if there is no agent, or
 * the process's memory cannot be written. */
bool activate_agent(Process *process, const char *socket_name);

#endif
