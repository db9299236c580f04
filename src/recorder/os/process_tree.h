/* The processes that a run has started, for a caller that is a subreaper. */
#ifndef PLUGPROF_RECORDER_OS_PROCESS_TREE_H
#define PLUGPROF_RECORDER_OS_PROCESS_TREE_H

#include "recorder/os/procfs.h"

typedef struct ProcessTree ProcessTree;

/* Whether the run is known to have started `pid`. */
typedef bool ProcessTreeKnows(void *data, pid_t pid);

/* Before the host is forked. The descendants that we have by then, such as a shell's `>(tee log)`,
 * are not the run's. Nor are their orphans, which only `knows` can tell from the host's. */
ProcessTree *process_tree_new(ProcessTreeKnows *knows, void *data);
void process_tree_free(ProcessTree *tree);
/* For a child of our own. */
void process_tree_leave_out(ProcessTree *tree, pid_t pid);

/* The pid_t of each that has not exited, parents first. */
GArray *process_tree_list(const ProcessTree *tree);
/* Sends SIGSTOP to all, and lists them once they have stopped. A thread in a vfork, or waiting for
 * a dead disk, never does, so this gives up after some seconds. */
GArray *process_tree_stop(const ProcessTree *tree);
/* Sends SIGKILL to all. Returns to how many it could. */
unsigned process_tree_kill(const ProcessTree *tree);

#endif
