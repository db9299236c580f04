/* Tells a plugin's start-up, and its host's shutdown, from the work in between. Neither depends on
 * how long anything took.
 *
 * Work is counted in calls from the host into a plugin. Those are not probed, but inferred from the
 * stacks of allocations: a new call has begun once the plugin's outermost function, its caller or
 * the thread is another, or the thread has allocated outside any plugin. So the count is a lower
 * bound. A call that allocates nothing is missed, and a tight loop of calls can count as one. */
#ifndef PLUGPROF_RECORDER_FEATURES_UNLOAD_PHASES_H
#define PLUGPROF_RECORDER_FEATURES_UNLOAD_PHASES_H

#include "recorder/features/unload/process_check.h"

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
