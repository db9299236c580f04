/* The host's calls that bear on the timers: new threads, alternate stacks, signal actions and
 * interval timers. */
#include "agent/hooks/hooks.h"

#include <pthread.h>
#include <sys/time.h>

#include "agent/hooks/signals.h"
#include "agent/timer/stacks.h"
#include "agent/timer/threads.h"
#include "agent/timer/waits.h"

typedef void *Routine(void *);

/* Ends in a jump, so that the thread's stack is as deep as it would be without us. */
static void *run_thread(void *entry)
{
    enum { LIBC_FRAMES = 1024 }; /* the bytes that lie above this one */
    SampledThread *thread = entry;
    Routine *const routine = thread->routine;
    void *const argument = thread->argument;

    threads_begin(thread, (uintptr_t)__builtin_frame_address(0) + LIBC_FRAMES);
    return routine(argument);
}

static SampledThread *prepare(Routine *routine, void *argument)
{
    SampledThread *thread = threads_reserve();

    if (thread) {
        thread->routine = routine;
        thread->argument = argument;
    }
    return thread;
}

static int finish(SampledThread *thread, int error)
{
    threads_created(thread, error);
    return error;
}

INTERPOSE(int, pthread_create,
          (pthread_t * id, const void *attributes, Routine *routine, void *argument))
{
    SampledThread *thread = prepare(routine, argument);

    if (!thread)
        return REAL(pthread_create)(id, attributes, routine, argument);
    return finish(thread, REAL(pthread_create)(id, attributes, run_thread, thread));
}

/* Its routine returns an int, in the register that would hold the pointer. */
INTERPOSE(int, thrd_create, (pthread_t * id, Routine *routine, void *argument))
{
    SampledThread *thread = prepare(routine, argument);

    if (!thread)
        return REAL(thrd_create)(id, routine, argument);
    return finish(thread, REAL(thrd_create)(id, run_thread, thread));
}

INTERPOSE(int, sigaltstack, (const stack_t *stack, stack_t *old))
{
    if (!sampling.thread_count)
        return REAL(sigaltstack)(stack, old);

    const long result = stacks_set(stack, old);
    if (result)
        errno = (int)-result;
    return result ? -1 : 0;
}

static bool is_fault(int number)
{
    return number > 0 && number < NSIG &&
           SIGNAL_BIT(number) & (FAULT_SIGNALS | SIGNAL_BIT(SIGABRT));
}

LISTEN(void, action_setting, (int number, const struct sigaction *action))
{
    if (action->sa_flags & SA_ONSTACK && !is_fault(number) && action->sa_handler != SIG_DFL &&
        action->sa_handler != SIG_IGN)
        stacks_note_handler();
}

LISTEN(void, raw_action_setting, (int number))
{
    if (number == TIMER_SIGNAL)
        threads_give_up(MISSED_TIMER_SIGNAL);
}

static void note_interval_timer(int which, bool repeats)
{
    static const int signals[] = {
        [ITIMER_REAL] = SIGALRM, [ITIMER_VIRTUAL] = SIGVTALRM, [ITIMER_PROF] = SIGPROF
    };

    if (repeats && (unsigned)which < sizeof signals / sizeof *signals)
        threads_note_host_timer(signals[which]);
}

/* `times` starts with the interval's seconds and microseconds. It is read only once the kernel has
 * accepted it. */
#define SET_INTERVAL_TIMER(name, Word)                                                \
    INTERPOSE(int, name, (int which, const Word *times, void *old))                   \
    {                                                                                 \
        const int result = REAL(name)(which, times, old);                             \
                                                                                      \
        note_interval_timer(which, !result && times && (times[0] || (long)times[1])); \
        return result;                                                                \
    }

SET_INTERVAL_TIMER(setitimer, long)
#if __TIMESIZE == 32
SET_INTERVAL_TIMER(__setitimer64, int64_t)
#endif

static long make_call(long number, long a, long b, long c, long d, long e, long f)
{
    const SystemCall *call = &(SystemCall){ { number, a, b, c, d, e, f } };
    const long *words = call->words;

    if (words[0] == SYS_sigaltstack && sampling.thread_count)
        return hooked_sigaltstack((const stack_t *)words[1], (stack_t *)words[2]);
    waits_note_call(call);
    return system_call_unchecked(call);
}

LISTEN(SyscallStandIn *, syscall_stand_in, (long number))
{
    return number == SYS_sigaltstack || waits_watch_call(number) ? make_call : NULL;
}
