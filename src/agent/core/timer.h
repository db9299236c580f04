/* What the rest of the agent tells the timer sampler, in agent/timer. Only the agents of `record`
 * have one; in the others the address of each function is NULL. All of them keep errno. */
#ifndef PLUGPROF_AGENT_CORE_TIMER_H
#define PLUGPROF_AGENT_CORE_TIMER_H

#include "agent/os/glibc.h"
#include "agent/os/system.h"

/* Samples the calling thread, if the recorder wants that. After a join, also all other threads. */
OPTIONAL void timer_start_thread(void);
/* In the child of a fork. */
OPTIONAL void timer_forked(void);
/* Under a library's _init, given an address in it. */
OPTIONAL void timer_note_libraries(uintptr_t initialising);
/* The calling thread is about to free or unmap this memory. */
OPTIONAL void timer_note_release(const void *start, size_t size);

/* glibc replaces the timers' handler with its own when it makes its first thread, even one that the
 * host has not asked for. It calls calloc() next. */
extern _Atomic bool timer_awaits_first_thread __attribute__((visibility("hidden")));
OPTIONAL void timer_note_first_thread(void);

static inline void timer_check_for_first_thread(void)
{
    if (UNLIKELY(timer_awaits_first_thread) && !*glibc_single_threaded)
        timer_note_first_thread();
}

/* No timer runs between these two. Sampling goes on only if the host's filters still allow it. */
OPTIONAL void timer_hold(void);
OPTIONAL void timer_resume(void);

/* Whether the timers must know of such a call, which the host makes through syscall(). */
OPTIONAL bool timer_watches_call(long number);
/* Makes it. Changes errno as the call does. */
OPTIONAL long timer_make_call(const SystemCall *call);

#endif
