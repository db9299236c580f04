/* Start-up, which happens at the first call into the agent: that can precede its constructor. */
#ifndef PLUGPROF_AGENT_CORE_START_H
#define PLUGPROF_AGENT_CORE_START_H

/* Prepares the hooks, and joins a recorder if one is waiting or PLUGPROF_OUTPUT asks for one. The
 * caller has set `self.busy`. The libraries that have no hooks have their own, in api/linked.c. */
void agent_start(void);

#endif
