/* Whether a thread may call dlopen where it is. It must hold no lock of libc, the loader or the
 * allocator, must not be in a signal handler, and needs room on its stack. */
#ifndef PLUGPROF_RECORDER_INJECT_SAFE_POINT_H
#define PLUGPROF_RECORDER_INJECT_SAFE_POINT_H

#include "recorder/model/sample.h"
#include "recorder/modules/address_space.h"
#include "recorder/os/thread_state.h"

/* Whether merely stopping the thread could cut a system call short: its own, if we are killed while
 * we complete it, or another thread's. `state` is NULL if it is running. */
bool safe_point_is_risky(pid_t tid, const Arch *arch, const BlockedState *state);

/* Whether it is worth stopping a thread that is blocked like this. Interrupting it loses nothing.
 */
bool safe_point_may_be_wait(pid_t tid, const Arch *arch, const BlockedState *state);

/* NULL if the stack is safe; else a clause such as "was inside libc". `is_waiting`: the stop has
 * interrupted such a wait. */
const char *safe_point_check(Stacks *stacks, AddressSpace *space, pid_t tid, const StackCopy *copy,
                             bool is_waiting);

#endif
