#include "agent/timer/stacks.h"

#include "agent/core/thread.h"
#include "agent/hooks/malloc.h"

/* A local array may be out of scope by the time of the next sample, and its memory in use. */
static bool is_on_own_stack(const SampledThread *thread, uintptr_t address)
{
    const uintptr_t frame = (uintptr_t)__builtin_frame_address(0);

    return thread->stack_top - frame < 64 << 20 && frame < address && address < thread->stack_top;
}

void stacks_prepare(SampledThread *thread)
{
    stack_t stack = { 0 };

    system_call(SYS_sigaltstack, NULL, &stack);
    thread->has_unfit_stack = false;
    if (handler_examine_stack(thread, &stack))
        system_call(SYS_sigaltstack, &stack, NULL);
    else if (is_on_own_stack(thread, (uintptr_t)stack.ss_sp) &&
             !atomic_exchange(&thread->has_unfit_stack, true))
        link_note_missed(MISSED_TIMER_STACK);
    self.signal_stack = thread->host_stack.ss_size ? thread->host_stack.ss_sp : NO_SIGNAL_STACK;
    handler_install();
}

static bool is_our_stack(const void *start)
{
    for (unsigned i = 0; start && i < sampling.thread_count; i++)
        if (sampling.threads[i].signal_stack == start)
            return true;
    return false;
}

long stacks_set(const stack_t *stack, stack_t *old)
{
    const long call[7] = { SYS_sigaltstack, (long)stack, (long)old };

    if (!sampling.thread_count)
        return arch_system_call(call);

    LOCK_THREADS();
    SampledThread *thread =
        stack && table_has_timers() ? own_entry ?: table_find(system_tid()) : NULL;
    if (thread)
        handler_stop_timers(thread);

    const long result = arch_system_call(call);
    if (!result && old && is_our_stack(old->ss_sp))
        *old = (stack_t){ .ss_flags = SS_DISABLE };
    if (thread && !result)
        stacks_prepare(thread);
    if (thread)
        handler_set_timers(thread);
    return result;
}

/* The kernel would go on writing signal frames there. */
LISTEN(void, signal_stack_releasing, (const void *start, size_t size))
{
    if ((uintptr_t)self.signal_stack - (uintptr_t)start >= size)
        return;
    self.signal_stack = NO_SIGNAL_STACK;

    LOCK_THREADS();
    SampledThread *thread = table_has_timers() ? own_entry ?: table_find(system_tid()) : NULL;
    if (thread) {
        thread->has_unfit_stack = true;
        handler_stop_timers(thread);
    }
}

void stacks_note_handler(void)
{
    if (atomic_exchange(&sampling.host_has_stack_handlers, true) || !sampling.is_on)
        return;

    LOCK_THREADS();
    if (!table_has_timers())
        return;
    FOR_EACH_LIVE_THREAD(thread) {
        handler_judge_stack(thread);
        if (thread->has_unfit_stack)
            handler_stop_timers(thread);
    }
}
