/* The alternate stack on which a thread takes its samples: the host's if it has set one, and else
 * one of ours. */
#ifndef PLUGPROF_AGENT_TIMER_STACKS_H
#define PLUGPROF_AGENT_TIMER_STACKS_H

#include "agent/timer/table.h"

/* Gives the calling thread our stack, or judges its own. The caller holds the table's lock. */
void stacks_prepare(SampledThread *thread);

/* The host's sigaltstack(), which does not see our stack. Returns 0 or a negated errno value. */
long stacks_set(const stack_t *stack, stack_t *old);
/* The host is about to install an SA_ONSTACK handler for a signal that is no fault. */
void stacks_note_handler(void);

#endif
