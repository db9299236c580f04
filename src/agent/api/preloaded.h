/* What the preloaded agent does with no launcher. */
#ifndef PLUGPROF_AGENT_API_PRELOADED_H
#define PLUGPROF_AGENT_API_PRELOADED_H

#include <stdbool.h>

/* As the agent starts: once, after hooks_resolve(). */
void preloaded_prepare(void);

/* As the agent starts: starts and joins a recorder if PLUGPROF_OUTPUT asks for one. */
void preloaded_record_run(void);

#endif
