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
#include "wire/samples.h"

enum { BEING_CREATED = -1, ENTRIES_TO_TRY = 8, SLOTS_IN_32_BITS = 32 };

__thread bool leaves_out_kernel;

static __thread SampledThread *own_entry;
static __thread uint32_t own_generation; /* of the link, when the thread last started its timers */
static bool all_leave_out_kernel, has_given_up;

#define FOR_EACH_LIVE_THREAD(thread)                                                            \
    for (SampledThread *thread = sampling.threads;                                              \
         thread < sampling.threads + sampling.thread_count; thread++) /* NOLINT: it declares */ \
        if (thread->tid > 0)

/* Not the link's lock, whose holder may call our hooks. */
static bool lock(void)
{
    for (long microseconds = 20; atomic_exchange(&wiped_on_fork.timers_locked, true);)
        system_sleep(microseconds = MIN(2 * microseconds, 20000));
    return true;
}

static void unlock(const bool *is_locked)
{
    (void)is_locked;
    wiped_on_fork.timers_locked = false;
}

#define LOCK_THREADS() \
    KEEP_ERRNO();      \
    BLOCK_SIGNALS();   \
    const bool is_locked __attribute__((cleanup(unlock), unused)) = lock()

/* The child of a vfork has its parent's memory, but not its timers. */
static bool is_vfork_child(void)
{
    return wiped_on_fork.pid && wiped_on_fork.pid != system_pid();
}

/* False in the child of a fork until it has started its own. */
static bool has_timers(void)
{
    return sampling.is_on && wiped_on_fork.has_timers && !is_vfork_child();
}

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
    sampling.running_handlers = 0; /* the host has jumped out of any others */
}

static char *map_signal_stack(void)
{
    char *guard = system_map(NULL, PAGE_BYTES + SIGNAL_STACK_BYTES,
                             MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_STACK, -1);

    if (!guard)
        return NULL;
    system_call(SYS_mprotect, guard, PAGE_BYTES, PROT_NONE);
    return guard + PAGE_BYTES;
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

static SampledThread *add_entry(pid_t tid)
{
    SampledThread *thread = find_free_entry();
    char *stack = thread ? thread->signal_stack ?: map_signal_stack() : NULL;

    if (stack)
        *thread = (SampledThread){ tid, NO_TIMER, NO_TIMER, .signal_stack = stack };
    else
        link_note_missed(MISSED_TIMER);
    return stack ? thread : NULL;
}

static SampledThread *find_entry(pid_t tid)
{
    FOR_EACH_LIVE_THREAD(thread)
    if (thread->tid == tid)
        return thread;
    return NULL;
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
    SampledThread *thread = find_entry(tid) ?: add_entry(tid);

    if (!thread)
        return;
    if (tid == sampling.pid && !thread->stack_top)
        thread->stack_top = getauxval(AT_RANDOM);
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

/* The timers were the parent's, and of its threads only the calling one is left. */
static void forget_parents_threads(void)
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
    if (has_given_up || !filters_allow_sampling()) {
        if (!has_given_up && agent_link.sample_period)
            link_note_missed(MISSED_TIMER_FILTER);
        return;
    }
    if (is_forked)
        forget_parents_threads();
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
}

/* A local array may be out of scope by the time of the next sample, and its memory in use. */
static bool is_on_own_stack(const SampledThread *thread, uintptr_t address)
{
    const uintptr_t frame = (uintptr_t)__builtin_frame_address(0);

    return thread->stack_top - frame < 64 << 20 && frame < address && address < thread->stack_top;
}

static void prepare_signal_stack(SampledThread *thread)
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

static void start_own_timers(SampledThread *thread)
{
    own_entry = thread;
    /* glibc puts a thread's descriptor above its stack; the kernel, these bytes above the first. */
    if (!thread->stack_top)
        thread->stack_top = thread->tid == sampling.pid ? getauxval(AT_RANDOM) : pthread_self();
    create_timers(thread, leaves_out_kernel);
    prepare_signal_stack(thread);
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

    SampledThread *thread = own_entry ?: find_entry(system_tid()) ?: add_entry(system_tid());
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
        !(agent_link.sample_period || sampling.is_on) || is_vfork_child())
        return;
    start_thread();
    /* A program inherits its mask, and libc does not let it change this bit. */
    if (sampling.is_on)
        system_call(SYS_rt_sigprocmask, SIG_UNBLOCK, &timer_signal, NULL, sizeof timer_signal);
}

LISTEN(void, forked, (void))
{
    leaves_out_kernel = false;
    /* This gets the process its key, and starts the timer. */
    if (agent_link.joined && agent_link.sample_period && thread_enter())
        thread_leave();
}

SampledThread *threads_reserve(void)
{
    /* The child of a raw fork must learn its key first. */
    if (agent_link.joined && agent_link.sample_period && thread_enter())
        thread_leave();
    if (!sampling.is_on)
        return NULL;

    LOCK_THREADS();
    SampledThread *thread = has_timers() && !sampling.holds ? add_entry(BEING_CREATED) : NULL;
    if (thread)
        handler_install();
    return thread;
}

void threads_created(SampledThread *thread, bool has_failed)
{
    static _Atomic bool has_created_one;

    if (has_failed)
        thread->tid = 0;
    /* glibc installs its own handler when it makes its first thread. */
    if (!atomic_exchange(&has_created_one, true)) {
        LOCK_THREADS();
        if (sampling.is_on && !sampling.holds)
            handler_install();
    }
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

static void leave_out_kernel(SampledThread *thread)
{
    if (!atomic_exchange(&thread->user_mode_only, true))
        handler_set_timers(thread);
}

void threads_leave_out_kernel(void)
{
    if (sampling.is_on && is_vfork_child())
        return;
    leaves_out_kernel = true;
    if (!sampling.is_on || !own_entry)
        return;

    LOCK_THREADS();
    if (has_timers())
        leave_out_kernel(own_entry);
}

void threads_leave_out_kernel_in_all(void)
{
    if (all_leave_out_kernel)
        return;

    LOCK_THREADS();
    all_leave_out_kernel = true;
    if (has_timers())
        FOR_EACH_LIVE_THREAD(thread)
    leave_out_kernel(thread);
}

static bool is_our_stack(const void *start)
{
    for (unsigned i = 0; start && i < sampling.thread_count; i++)
        if (sampling.threads[i].signal_stack == start)
            return true;
    return false;
}

long threads_set_signal_stack(const stack_t *stack, stack_t *old)
{
    const long call[7] = { SYS_sigaltstack, (long)stack, (long)old };

    if (!sampling.thread_count)
        return arch_system_call(call);

    LOCK_THREADS();
    SampledThread *thread = stack && has_timers() ? own_entry ?: find_entry(system_tid()) : NULL;
    if (thread)
        handler_stop_timers(thread);

    const long result = arch_system_call(call);
    if (!result && old && is_our_stack(old->ss_sp))
        *old = (stack_t){ .ss_flags = SS_DISABLE };
    if (thread && !result)
        prepare_signal_stack(thread);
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
    SampledThread *thread = has_timers() ? own_entry ?: find_entry(system_tid()) : NULL;
    if (thread) {
        thread->has_unfit_stack = true;
        handler_stop_timers(thread);
    }
}

void threads_note_stack_handler(void)
{
    if (atomic_exchange(&sampling.host_has_stack_handlers, true) || !sampling.is_on)
        return;

    LOCK_THREADS();
    if (!has_timers())
        return;
    FOR_EACH_LIVE_THREAD(thread)
    {
        handler_judge_stack(thread);
        if (thread->has_unfit_stack)
            handler_stop_timers(thread);
    }
}

static void stop_all_timers(void)
{
    await_handlers();
    FOR_EACH_LIVE_THREAD(thread)
    handler_stop_timers(thread);
}

void threads_give_up(MissedKind reason)
{
    if (is_vfork_child())
        return;

    LOCK_THREADS();
    has_given_up = true;
    if (!has_timers())
        return;
    sampling.is_on = false;
    stop_all_timers();
    link_note_missed(reason);
}

/* No timer runs from here until the filter is known to allow the handler's calls. */
LISTEN(void, filter_installing, (void))
{
    if (!sampling.is_on || is_vfork_child())
        return;

    LOCK_THREADS();
    if (has_timers() && !sampling.holds++)
        stop_all_timers();
}

LISTEN(void, filter_installed, (void))
{
    if (!sampling.holds || is_vfork_child())
        return;

    LOCK_THREADS();
    if (!filters_allow_sampling() && atomic_exchange(&sampling.is_on, false))
        link_note_missed(MISSED_TIMER_FILTER);
    if (!--sampling.holds && sampling.is_on)
        FOR_EACH_LIVE_THREAD(thread)
    handler_set_timers(thread);
}
