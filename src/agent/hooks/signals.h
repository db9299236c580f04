/* The host's calls that set and read the actions of signals. */
#ifndef PLUGPROF_AGENT_HOOKS_SIGNALS_H
#define PLUGPROF_AGENT_HOOKS_SIGNALS_H

#include <signal.h>

#include "agent/os/system.h"

/* Before the host's sigaction() sets an action. */
TOPIC(void, action_setting, (int number, const struct sigaction *action));
/* After any call of libc's has set a handler, SIG_DFL or SIG_IGN. `frame` is the hook's. */
TOPIC(void, handler_set, (int number, sighandler_t handler, const uintptr_t *frame));
/* Around any call that sets an action. The first's answer is passed to the second. */
TOPIC(uint64_t, action_changing, (int number));
TOPIC(void, action_changed, (int number, uint64_t before, const uintptr_t *frame));
/* Before the host sets an action through syscall(). */
TOPIC(void, raw_action_setting, (int number));

#endif
