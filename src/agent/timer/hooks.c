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

/* The same for a thread that gets no timers, but needs a stack for the last handler. */
static void *run_with_spare_stack(void *reserved)
{
    SpareStack *spare = reserved;
    Routine *const routine = spare->routine;
    void *const argument = spare->argument;

    signal_stack_use(spare);
    return routine(argument);
}

/* What libc is asked to run. */
typedef struct {
    Routine *routine;
    void *argument;
} ThreadStart;

static ThreadStart prepare(Routine *routine, void *argument)
{
    SampledThread *thread = threads_reserve();
    SpareStack *spare = thread ? NULL : signal_stack_reserve();

    if (thread) {
        thread->routine = routine;
        thread->argument = argument;
        return (ThreadStart){ run_thread, thread };
    }
    if (spare) {
        spare->routine = routine;
        spare->argument = argument;
        return (ThreadStart){ run_with_spare_stack, spare };
    }
    return (ThreadStart){ routine, argument };
}

static int finish(ThreadStart start, int error)
{
    if (start.routine == run_thread)
        threads_created(start.argument, error);
    else if (start.routine == run_with_spare_stack && error)
        signal_stack_cancel(start.argument);
    return error;
}

INTERPOSE(int, pthread_create,
          (pthread_t * id, const void *attributes, Routine *routine, void *argument))
{
    const ThreadStart start = prepare(routine, argument);

    if (start.routine == routine)
        return REAL(pthread_create)(id, attributes, routine, argument);
    return finish(start, REAL(pthread_create)(id, attributes, start.routine, start.argument));
}

/* Its routine returns an int, in the register that would hold the pointer. */
INTERPOSE(int, thrd_create, (pthread_t * id, Routine *routine, void *argument))
{
    const ThreadStart start = prepare(routine, argument);

    if (start.routine == routine)
        return REAL(thrd_create)(id, routine, argument);
    return finish(start, REAL(thrd_create)(id, start.routine, start.argument));
}

LISTEN(bool, signal_stack_setting, (const stack_t *stack, stack_t *old, long *result))
{
    if (!sampling.thread_count)
        return false;
    *result = stacks_set(stack, old);
    return true;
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

    waits_note_call(call);
    return system_call_unchecked(call);
}

LISTEN(SyscallStandIn *, syscall_stand_in, (long number))
{
    return waits_watch_call(number) ? make_call : NULL;
}
