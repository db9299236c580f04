/* The environment in which a host is launched. */
#ifndef PLUGPROF_RECORDER_SESSION_HOST_ENVIRONMENT_H
#define PLUGPROF_RECORDER_SESSION_HOST_ENVIRONMENT_H

#include "recorder/model/options.h"

/* Our own, with what the agent and the options need. `program` is the host's path, or NULL if it
 * was not found. Free the result with g_strfreev(). */
char **host_environment(const RecorderOptions *options, const char *program, const char *preload,
                        const char *socket_name);

/* False if the program is known not to load a preloaded agent. A script is taken to load it. */
bool host_takes_agent(const RecorderOptions *options, const char *program);

#endif
