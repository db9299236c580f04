/* Which threads have timers. Everything here keeps errno, and may be called at any time. */
#ifndef PLUGPROF_AGENT_TIMER_THREADS_H
#define PLUGPROF_AGENT_TIMER_THREADS_H

#include "agent/timer/handler.h"

/* An entry for a thread that is about to be created; NULL if that one will not be sampled. */
SampledThread *threads_reserve(void);
/* In its creator, afterwards. */
void threads_created(SampledThread *thread, bool has_failed);
/* In the new thread. */
void threads_begin(SampledThread *thread, uintptr_t stack_top);

/* Whether the calling thread has been through threads_leave_out_kernel(). */
extern __thread bool leaves_out_kernel __attribute__((visibility("hidden")));
/* From now on the calling thread, or every thread, is sampled in user mode only. */
void threads_leave_out_kernel(void);
void threads_leave_out_kernel_in_all(void);

/* The host's sigaltstack(), which does not see our stack. Returns 0 or a negated errno value. */
long threads_set_signal_stack(const stack_t *stack, stack_t *old);
/* The host is about to install an SA_ONSTACK handler for a signal that is no fault. */
void threads_note_stack_handler(void);
/* Ends all sampling in this process, and has the recorder say why. */
void threads_give_up(MissedKind reason);

#endif
