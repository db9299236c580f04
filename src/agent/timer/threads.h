/* When threads get their timers, and lose them. Each function keeps errno, and takes the lock. */
#ifndef PLUGPROF_AGENT_TIMER_THREADS_H
#define PLUGPROF_AGENT_TIMER_THREADS_H

#include "agent/timer/handler.h"

/* An entry for a thread that is about to be created; NULL if that one will not be sampled. */
SampledThread *threads_reserve(void);
/* In its creator, afterwards. */
void threads_created(SampledThread *thread, bool has_failed);
/* In the new thread. */
void threads_begin(SampledThread *thread, uintptr_t stack_top);

/* The host has started a repeating interval timer, which raises this signal. */
void threads_note_host_timer(int signal);
/* Ends all sampling in this process, and has the recorder say why. */
void threads_give_up(MissedKind reason);

#endif
