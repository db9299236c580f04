#include "agent/timer/waits.h"

#include <link.h>

#include "agent/hooks/loaded.h"
#include "agent/hooks/loader.h"
#include "agent/timer/table.h"

__thread bool leaves_out_kernel;
_Atomic bool all_leave_out_kernel;

static void change_to_user_clock(SampledThread *thread)
{
    if (!atomic_exchange(&thread->user_mode_only, true))
        handler_set_timers(thread);
}

static void leave_out_kernel(void)
{
    if (sampling.is_on && table_is_borrowed())
        return;
    leaves_out_kernel = true;
    if (!sampling.is_on || !own_entry)
        return;

    LOCK_THREADS();
    if (table_has_timers())
        change_to_user_clock(own_entry);
}

static void leave_out_kernel_in_all(void)
{
    if (all_leave_out_kernel)
        return;

    LOCK_THREADS();
    all_leave_out_kernel = true;
    if (table_has_timers())
        FOR_EACH_LIVE_THREAD(thread)
            change_to_user_clock(thread);
}

#define PARAMETERS_0 (void)
#define PARAMETERS_1 (long a)
#define PARAMETERS_2 (long a, long b)
#define PARAMETERS_3 (long a, long b, long c)
#define PARAMETERS_4 (long a, long b, long c, long d)
#define PARAMETERS_5 (long a, long b, long c, long d, long e)
#define PARAMETERS_6 (long a, long b, long c, long d, long e, long f)
#define ARGUMENTS_0 ()
#define ARGUMENTS_1 (a)
#define ARGUMENTS_2 (a, b)
#define ARGUMENTS_3 (a, b, c)
#define ARGUMENTS_4 (a, b, c, d)
#define ARGUMENTS_5 (a, b, c, d, e)
#define ARGUMENTS_6 (a, b, c, d, e, f)

#define WAIT(name, count)                     \
    INTERPOSE(long, name, PARAMETERS_##count) \
    {                                         \
        if (UNLIKELY(!leaves_out_kernel))     \
            leave_out_kernel();               \
        return REAL(name) ARGUMENTS_##count;  \
    }

/* libc's other waits either try again by themselves, or fail in those cases without us too. */
WAIT(poll, 3)
WAIT(__poll_chk, 4)
WAIT(ppoll, 4)
WAIT(__ppoll_chk, 5)
WAIT(select, 5)
WAIT(pselect, 6)
WAIT(sleep, 1)
WAIT(usleep, 1)
WAIT(nanosleep, 2)
WAIT(clock_nanosleep, 4)
WAIT(thrd_sleep, 2)
WAIT(pause, 0)
WAIT(sigsuspend, 1)
WAIT(__xpg_sigpause, 1)
WAIT(sem_timedwait, 2)
WAIT(sem_clockwait, 3)
WAIT(msgrcv, 5)
WAIT(msgsnd, 4)
WAIT(aio_suspend, 3)
WAIT(aio_suspend64, 3)
#if __TIMESIZE == 32
WAIT(__ppoll64, 4)
WAIT(__select64, 5)
WAIT(__pselect64, 6)
WAIT(__nanosleep64, 2)
WAIT(__clock_nanosleep_time64, 4)
WAIT(__thrd_sleep64, 2)
WAIT(__sem_timedwait64, 2)
WAIT(__sem_clockwait64, 3)
WAIT(__aio_suspend_time64, 3)
#endif

static bool is_wait(long number)
{
    switch (number) {
#ifdef SYS_poll
    case SYS_poll:
    case SYS_select:
    case SYS_pause:
#endif
    case SYS_ppoll:
    case SYS_pselect6:
    case SYS_nanosleep:
    case SYS_clock_nanosleep:
    case SYS_rt_sigsuspend:
    case SYS_io_pgetevents:
    case SYS_futex:
        return true;
    default:
        return false;
    }
}

bool waits_watch_call(long number)
{
    return number == SYS_io_uring_setup || (!leaves_out_kernel && is_wait(number));
}

/* Without a timeout, a wait on a futex is restarted. */
static bool is_timed_wait(const SystemCall *futex)
{
    const long operation = futex->words[2] & FUTEX_CMD_MASK;

    return (operation == FUTEX_WAIT || operation == FUTEX_WAIT_BITSET) && futex->words[4];
}

void waits_note_call(const SystemCall *call)
{
    const long number = call->words[0];

    if (number == SYS_io_uring_setup)
        leave_out_kernel_in_all();
    else if (number == SYS_futex ? is_timed_wait(call) : is_wait(number))
        leave_out_kernel();
}

/* liburing makes its system calls itself. */
LISTEN(void, library_loading, (uintptr_t initialising))
{
    /* The loader lists a library before those that it needs. */
    const struct link_map *first =
        hooks_are_injected() ? _r_debug.r_map : loaded_map_at(initialising);

    for (const struct link_map *library = first; library; library = library->l_next)
        if (strncmp(basename(library->l_name), "liburing", strlen("liburing")) == 0)
            leave_out_kernel_in_all();
}
