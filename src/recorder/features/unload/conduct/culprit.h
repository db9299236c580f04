/* Whose doing a call is that changes what the whole process shares. */
#ifndef PLUGPROF_RECORDER_FEATURES_UNLOAD_CONDUCT_CULPRIT_H
#define PLUGPROF_RECORDER_FEATURES_UNLOAD_CONDUCT_CULPRIT_H

#include "recorder/features/unload/process_check.h"

/* The plugin that made the stack's call, by itself or through a library; or NULL. What the host
 * does when a plugin calls back into it is the host's doing. So is all that a plugin does in a
 * process that it has forked itself. */
Module *culprit_of(ProcessCheck *check, StackId stack);

/* Whether a call that has no plugin on its stack may be the jump that ends a function of `plugin`,
 * whose code is not patched. The verdict is then incomplete. */
bool culprit_may_have_jumped(ProcessCheck *check, const Module *plugin, StackId stack);

/* Whether that plugin only did as it was asked: it has a foreign-function interface make the call,
 * or offers scripts a function with one of `words` in its name. With `sets_up`, also if the host
 * calls it to set a process up. `words` has spaces between. */
bool culprit_was_asked(ProcessCheck *check, StackId stack, const char *words, bool sets_up);

/* Whether two stacks of a thread may be of one call from the host into `plugin`. */
bool culprit_is_same_call(const ProcessCheck *check, const Module *plugin, StackId one,
                          StackId other);

bool culprit_is_in_handler(const Stacks *stacks, StackId stack);
/* A stack of the one frame that has this return address; empty if no module has it. */
StackId culprit_stack_at(const ProcessCheck *check, uint64_t return_address);

#endif
