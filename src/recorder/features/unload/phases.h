/* Tells a plugin's start-up, and its host's shutdown, from the work in between. Neither depends on
 * how long anything took.
 *
 * Work is counted in steps and in calls from the host into a plugin. A step is an allocation, or a
 * new descriptor, thread or mapping. Calls are not probed, but inferred from the stacks of steps: a
 * thread has begun a new call once the plugin's outermost function or its caller is another, or the
 * thread has allocated outside any plugin. So the count is a lower bound. A call with no step is
 * missed, and a tight loop of calls can count as one. */
#ifndef PLUGPROF_RECORDER_FEATURES_UNLOAD_PHASES_H
#define PLUGPROF_RECORDER_FEATURES_UNLOAD_PHASES_H

#include "recorder/features/unload/process_check.h"

/* Fewer calls than this may be the plugin's start or its shutdown, and no work. */
enum { MIN_CALLS_OF_WORK = 8 };

typedef struct {
    uint64_t calls, steps;
} Work;

/* For a step other than an allocation, with a plugin on its stack. */
void phases_note_step(ProcessCheck *check, const Thread *thread, StackId stack);
/* What the plugin has done so far. `stack` is that of one of its steps. */
Work phases_work(const ProcessCheck *check, StackId stack);

/* Whether the stack is under a function that starts a plugin, and that was called once: a
 * constructor, or an initialiser by the conventions of hosts/conventions.h. */
bool phases_is_initialiser(ProcessCheck *check, StackId stack);
/* The same, or under a first call of any name that was not repeated in the work that followed. */
bool phases_is_start_up(ProcessCheck *check, StackId stack);

/* For a process that has stopped: whether the unload that `blame` tells of was part of its
 * shutdown. It then came after exit(), or in a host that unloads at no other time; no plugin was
 * loaded after it; and the process lived to its exit. */
bool phases_is_shutdown(const ProcessCheck *check, const Blame *blame);

#endif
