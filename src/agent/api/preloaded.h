/* What the preloaded agent does with no launcher. Both are for agent_start(). */
#ifndef PLUGPROF_AGENT_API_PRELOADED_H
#define PLUGPROF_AGENT_API_PRELOADED_H

/* Once, after hooks_resolve(). */
void preloaded_prepare(void);

/* Starts and joins a recorder if PLUGPROF_OUTPUT asks for one. */
void preloaded_record_run(void);

#endif
