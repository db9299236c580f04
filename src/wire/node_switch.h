/* The switch that makes Node name its generated code. The recorder puts it in NODE_OPTIONS, and
 * the agent takes it out of a process in which it would do harm. */
#ifndef PLUGPROF_WIRE_NODE_SWITCH_H
#define PLUGPROF_WIRE_NODE_SWITCH_H

#include <stdbool.h>
#include <unistd.h>

/* Node takes "_" for "-". The mix tells our switch from one that the user has set. */
#define NODE_MAP_SWITCH "--perf-basic_prof"

/* V8 aborts if it cannot create its map. */
static inline bool node_can_write_map(void)
{
    return access("/tmp", W_OK | X_OK) == 0;
}

/* V8 prints its log on standard output if it cannot create that in the working folder. No switch
 * that NODE_OPTIONS takes puts the log elsewhere. */
static inline bool node_can_write_log(void)
{
    return access(".", W_OK | X_OK) == 0;
}

#endif
