/* Start-up, which happens at the first call into the agent: that can precede its constructor. */
#ifndef PLUGPROF_AGENT_START_H
#define PLUGPROF_AGENT_START_H

/* Prepares the hooks, and joins a recorder if one is waiting. The caller has set `self.busy`. */
void agent_start(void);

#endif
