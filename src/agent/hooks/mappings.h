/* The mappings that the host's malloc makes while it serves the agent's own start. */
#ifndef PLUGPROF_AGENT_HOOKS_MAPPINGS_H
#define PLUGPROF_AGENT_HOOKS_MAPPINGS_H

/* Once, soon after the agent has joined. */
void mappings_announce_early(void);

#endif
