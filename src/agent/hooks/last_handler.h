/* The handler that stands in for the default action of the signals by which programs crash. It has
 * the recorder take the thread's stack, and then lets the same signal end the process. Nothing here
 * changes errno. */
#ifndef PLUGPROF_AGENT_HOOKS_LAST_HANDLER_H
#define PLUGPROF_AGENT_HOOKS_LAST_HANDLER_H

#include "agent/os/signal_action.h"

/* After the signal's action may have changed. Does nothing unless a recorder has asked for it, and
 * the signal is one of those. A handler of the host's stays, but is reached through an entry of
 * ours if it has SA_RESETHAND, or if a stack of ours could let it run after an overflow. */
void last_handler_install(int number);

/* If `handler` is the last handler or such an entry, the action that it has replaced; else NULL. */
const KernelAction *last_handler_hidden_action(int number, const void *handler);

/* Before an exit. While a thread is in the handler, the process would be gone without us, so no
 * other thread may give it another status. Returns only if it is not dying. */
void last_handler_await_death(void);

#endif
