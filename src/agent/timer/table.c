#include "agent/timer/table.h"

#include <sys/param.h>

enum { ENTRIES_TO_TRY = 8 };

__thread SampledThread *own_entry;

bool table_lock(void)
{
    for (long microseconds = 20; atomic_exchange(&wiped_on_fork.timers_locked, true);)
        system_sleep(microseconds = MIN(2 * microseconds, 20000));
    return true;
}

void table_unlock(const bool *is_locked)
{
    (void)is_locked;
    wiped_on_fork.timers_locked = false;
}

bool table_is_borrowed(void)
{
    return wiped_on_fork.pid && wiped_on_fork.pid != system_pid();
}

bool table_has_timers(void)
{
    return sampling.is_on && wiped_on_fork.has_timers && !table_is_borrowed();
}

/* Nothing tells of a thread's end, so the kernel is asked about a few entries each time. */
static SampledThread *find_free_entry(void)
{
    static unsigned hand;

    for (unsigned tries = 0; tries < sampling.thread_count && tries < ENTRIES_TO_TRY; tries++) {
        SampledThread *thread = &sampling.threads[hand++ % sampling.thread_count];

        if (!thread->tid)
            return thread;
        if (thread->tid > 0 && system_call(SYS_tgkill, sampling.pid, thread->tid, 0) < 0 &&
            errno == ESRCH) {
            handler_delete_timers(thread);
            return thread;
        }
    }
    return sampling.thread_count < MAX_CHANNELS ? &sampling.threads[sampling.thread_count++] : NULL;
}

SampledThread *table_add(pid_t tid)
{
    SampledThread *thread = find_free_entry();
    char *stack = thread ? thread->signal_stack ?: signal_stack_map() : NULL;

    if (stack)
        *thread = (SampledThread){ tid, NO_TIMER, NO_TIMER, .signal_stack = stack };
    else
        link_note_missed(MISSED_TIMER);
    return stack ? thread : NULL;
}

SampledThread *table_find(pid_t tid)
{
    FOR_EACH_LIVE_THREAD(thread)
        if (thread->tid == tid)
            return thread;
    return NULL;
}

void table_forget_parents_threads(void)
{
    stack_t stack = { 0 };

    system_call(SYS_sigaltstack, NULL, &stack);
    sampling.holds = sampling.running_handlers = 0;
    for (unsigned i = 0; i < sampling.thread_count; i++) {
        SampledThread *thread = &sampling.threads[i];
        const bool is_own = thread == own_entry || stack.ss_sp == thread->signal_stack;

        thread->tid = is_own ? system_tid() : 0;
        thread->user_timer = thread->full_timer = NO_TIMER;
    }
}
