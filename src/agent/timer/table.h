/* The entries of `sampling.threads`, and the lock around them. The handler takes no lock. */
#ifndef PLUGPROF_AGENT_TIMER_TABLE_H
#define PLUGPROF_AGENT_TIMER_TABLE_H

#include "agent/timer/handler.h"

/* NULL until the calling thread has looked its entry up. */
extern __thread SampledThread *own_entry __attribute__((visibility("hidden")));

#define FOR_EACH_LIVE_THREAD(thread)                                                            \
    for (SampledThread *thread = sampling.threads;                                              \
         thread < sampling.threads + sampling.thread_count; thread++) /* NOLINT: it declares */ \
        if (thread->tid > 0)

/* Until the enclosing scope ends. It is not the link's lock, whose holder may call our hooks. */
#define LOCK_THREADS() \
    KEEP_ERRNO();      \
    BLOCK_SIGNALS();   \
    const bool is_locked __attribute__((cleanup(table_unlock), unused)) = table_lock()

bool table_lock(void);
void table_unlock(const bool *is_locked);

/* True in the child of a vfork, which has its parent's memory but not its timers. */
bool table_is_borrowed(void);
/* False in the child of a fork until it has started its own. */
bool table_has_timers(void);

/* The rest need the lock. A new entry has a stack and no timers; a failure is counted. */
SampledThread *table_add(pid_t tid);
SampledThread *table_find(pid_t tid);
/* After a fork: the timers were the parent's, and of its threads only the calling one is left. */
void table_forget_parents_threads(void);

#endif
