#include "agent/timer/threads.h"

#include <dirent.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdlib.h>
#include <sys/auxv.h>
#include <sys/param.h>
#include <sys/prctl.h>

#include "agent/core/thread.h"
#include "agent/hooks/hooks.h"
#include "agent/hooks/malloc.h"
#include "agent/timer/stacks.h"
#include "agent/timer/waits.h"
#include "wire/samples.h"

enum { BEING_CREATED = -1, SLOTS_IN_32_BITS = 32 };

#define NO_OBSTACLE MISSED_KIND_COUNT
#define CPU_TIMER_SIGNALS (SIGNAL_BIT(SIGVTALRM) | SIGNAL_BIT(SIGPROF))

static __thread uint32_t own_generation;  /* of the link, when the thread last started its timers */
static MissedKind obstacle = NO_OBSTACLE; /* why the process has given up */

/* Those that filters are known to look at. */
static long first_argument_of(long call)
{
    switch (call) {
    case SYS_prctl:
        return PR_GET_NAME;
    case SYS_rt_sigaction:
        return TIMER_SIGNAL;
    case SYS_GET_TIME:
        return CLOCK_MONOTONIC;
    case SYS_tgkill:
        return link_pid();
    default:
        return 0;
    }
}

static bool filters_allow_sampling(void)
{
    static const long calls[] = { TIMER_SYSTEM_CALLS, SYS_GET_TIME, SYS_rt_sigreturn, SYS_getpid };

    for (size_t i = 0; i < sizeof calls / sizeof *calls; i++)
        if (!system_permits(calls[i], first_argument_of(calls[i])))
            return false;
    return true;
}

static void await_handlers(void)
{
    const int64_t deadline = system_milliseconds() + 500;

    while (sampling.running_handlers && system_milliseconds() < deadline)
        system_sleep(100);
    if (system_milliseconds() >= deadline)
        sampling.running_handlers = 0; /* the host has jumped out of the others */
}

static void stop_all_timers(void)
{
    await_handlers();
    FOR_EACH_LIVE_THREAD(thread)
        handler_stop_timers(thread);
}

static bool has_other_threads(void)
{
    const pid_t own = system_tid();

    FOR_EACH_LIVE_THREAD(thread)
        if (thread->tid != own)
            return true;
    return false;
}

static void create_timers(SampledThread *thread, bool user_mode_only)
{
    handler_delete_timers(thread);
    thread->filled_slot = 0;
    thread->user_mode_only = user_mode_only || all_leave_out_kernel;
    thread->user_timer = handler_create_timer(thread, THREAD_CLOCK_USER);
    if (!thread->user_mode_only)
        thread->full_timer = handler_create_timer(thread, THREAD_CLOCK_ALL);
    thread->user_mode_only = thread->full_timer == NO_TIMER;
    if (thread->user_timer == NO_TIMER && thread->full_timer == NO_TIMER &&
        system_call(SYS_tgkill, sampling.pid, thread->tid, 0) == 0)
        link_note_missed(MISSED_TIMER);
}

/* Such a thread may be on its way into any call. Its handler gives it an alternate stack. */
static void adopt(pid_t tid)
{
    SampledThread *thread = table_find(tid) ?: table_add(tid);

    if (!thread)
        return;
    if (tid == sampling.pid && !thread->stack_top)
        thread->stack_top = getauxval(AT_RANDOM);
    thread->has_unknown_stack = true;
    create_timers(thread, true);
    handler_set_timers(thread);
}

static void adopt_other_threads(void)
{
    static _Alignas(struct dirent64) char entries[4096];
    const int folder = (int)system_call(SYS_openat, AT_FDCWD, "/proc/self/task",
                                        O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    const pid_t own = system_tid();
    long size;

    while (folder >= 0 && (size = system_call(SYS_getdents64, folder, entries, sizeof entries)) > 0)
        for (const struct dirent64 *entry = (void *)entries; (char *)entry < entries + size;
             entry = (void *)((char *)entry + entry->d_reclen)) {
            const pid_t tid = (pid_t)strtol(entry->d_name, NULL, 10);

            if (tid && tid != own)
                adopt(tid);
        }
    system_close(folder);
}

static bool map_slots(void)
{
    const unsigned most = sizeof(void *) == 4 ? SLOTS_IN_32_BITS : MAX_SAMPLE_SLOTS;
    void *slots = channel_map_several(0, most, sampling.slots);

    sampling.slots = slots ?: sampling.slots;
    sampling.slot_count = MIN(agent_link.session->slot_count, most);
    return slots;
}

/* After a join, a fork or a change of user. */
static void follow_link(void)
{
    const bool is_forked = sampling.pid && !wiped_on_fork.has_timers;
    const bool was_on = atomic_exchange(&sampling.is_on, false);

    sampling.generation = wiped_on_fork.generation;
    if (obstacle != NO_OBSTACLE || !filters_allow_sampling()) {
        if (agent_link.sample_period)
            link_note_missed(obstacle != NO_OBSTACLE ? obstacle : MISSED_TIMER_FILTER);
        return;
    }
    if (is_forked)
        table_forget_parents_threads();
    if (was_on && !is_forked)
        await_handlers();
    FOR_EACH_LIVE_THREAD(thread)
        handler_delete_timers(thread);
    wiped_on_fork.has_timers = true;
    sampling.pid = link_pid();
    sampling.period = agent_link.sample_period;
    if (!sampling.period)
        return;
    sampling.is_on = map_slots() && handler_install();
    if (!sampling.is_on)
        link_note_missed(MISSED_TIMER);
    else if (!is_forked && !*glibc_single_threaded)
        adopt_other_threads();
    if (sampling.host_timer_signals & CPU_TIMER_SIGNALS && !is_forked && has_other_threads() &&
        atomic_exchange(&sampling.is_on, false)) {
        stop_all_timers();
        link_note_missed(MISSED_TIMER_RIVAL);
    }
}

static void start_own_timers(SampledThread *thread)
{
    own_entry = thread;
    /* glibc puts a thread's descriptor above its stack; the kernel, these bytes above the first. */
    if (!thread->stack_top)
        thread->stack_top = thread->tid == sampling.pid ? getauxval(AT_RANDOM) : pthread_self();
    create_timers(thread, leaves_out_kernel);
    stacks_prepare(thread);
    handler_set_timers(thread);
}

static void start_thread(void)
{
    LOCK_THREADS();

    if (sampling.generation != wiped_on_fork.generation)
        follow_link();
    own_generation = sampling.generation;
    if (!sampling.is_on || sampling.holds)
        return;

    SampledThread *thread = own_entry ?: table_find(system_tid()) ?: table_add(system_tid());
    if (thread)
        start_own_timers(thread);
}

/* After a join, this also starts the timers of all other threads. */
LISTEN(void, timer_wanted, (void))
{
    KEEP_ERRNO();
    const uint64_t timer_signal = SIGNAL_BIT(TIMER_SIGNAL);

    if (!agent_link.joined || !wiped_on_fork.generation ||
        own_generation == wiped_on_fork.generation ||
        !(agent_link.sample_period || sampling.is_on) || table_is_borrowed())
        return;
    start_thread();
    /* A program inherits its mask, and libc does not let it change this bit. */
    if (sampling.is_on)
        system_call(SYS_rt_sigprocmask, SIG_UNBLOCK, &timer_signal, NULL, sizeof timer_signal);
}

LISTEN(void, forked, (void))
{
    leaves_out_kernel = false;
    /* A child inherits no interval timers. */
    sampling.host_timer_signals = 0;
    if (obstacle == MISSED_TIMER_RIVAL)
        obstacle = NO_OBSTACLE;
    /* This gets the process its key, and starts the timer. */
    if (agent_link.joined && agent_link.sample_period && thread_enter())
        thread_leave();
}

SampledThread *threads_reserve(void)
{
    /* The child of a raw fork must learn its key first. */
    if (agent_link.joined && agent_link.sample_period && thread_enter())
        thread_leave();
    if (sampling.is_on && sampling.host_timer_signals & CPU_TIMER_SIGNALS)
        threads_give_up(MISSED_TIMER_RIVAL);
    if (!sampling.is_on)
        return NULL;

    LOCK_THREADS();
    SampledThread *thread = table_has_timers() && !sampling.holds ? table_add(BEING_CREATED) : NULL;
    if (thread)
        handler_install();
    return thread;
}

LISTEN(void, first_thread_made, (void))
{
    LOCK_THREADS();

    awaits_first_thread = false;
    if (table_has_timers())
        handler_install();
}

void threads_created(SampledThread *thread, bool has_failed)
{
    if (has_failed)
        thread->tid = 0;
    check_for_first_thread();
}

void threads_begin(SampledThread *thread, uintptr_t stack_top)
{
    LOCK_THREADS();
    /* It has one if it has allocated on its way here, as a sanitizer's wrapper does. */
    SampledThread *earlier = own_entry;

    thread->tid = earlier ? 0 : system_tid();
    own_generation = sampling.generation;
    if (earlier)
        return;
    thread->stack_top = stack_top;
    own_entry = thread;
    if (sampling.is_on && !sampling.holds)
        start_own_timers(thread);
}

void threads_give_up(MissedKind reason)
{
    if (table_is_borrowed())
        return;

    LOCK_THREADS();
    obstacle = reason;
    if (!table_has_timers())
        return;
    sampling.is_on = false;
    stop_all_timers();
    link_note_missed(reason);
}

/* A CPU timer of the host's expires at the same ticks as ours. Its handler would run on top of
 * ours, on our stack, and see only our code. Blocked, its signal would wake another thread. */
void threads_note_host_timer(int signal)
{
    if (table_is_borrowed() ||
        atomic_fetch_or(&sampling.host_timer_signals, 1u << (signal - 1)) & SIGNAL_BIT(signal))
        return;
    if (SIGNAL_BIT(signal) & CPU_TIMER_SIGNALS && sampling.thread_count > 1) {
        threads_give_up(MISSED_TIMER_RIVAL);
    } else if (sampling.is_on) {
        LOCK_THREADS();
        if (table_has_timers())
            handler_install();
    }
}

/* No timer runs from here until the filter is known to allow the handler's calls. */
LISTEN(void, filter_installing, (void))
{
    if (!sampling.is_on || table_is_borrowed())
        return;

    LOCK_THREADS();
    if (table_has_timers() && !sampling.holds++)
        stop_all_timers();
}

LISTEN(void, filter_installed, (void))
{
    if (!sampling.holds || table_is_borrowed())
        return;

    LOCK_THREADS();
    if (!filters_allow_sampling() && atomic_exchange(&sampling.is_on, false))
        link_note_missed(MISSED_TIMER_FILTER);
    if (!--sampling.holds && sampling.is_on)
        FOR_EACH_LIVE_THREAD(thread)
            handler_set_timers(thread);
}
