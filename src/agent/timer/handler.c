/* The handler may interrupt anything. So it takes no lock, never waits, and uses neither libc nor
 * thread-local storage. The kernel copies the stack, and stops at memory that cannot be read. */
#include "agent/timer/handler.h"

#include <sys/auxv.h>
#include <sys/param.h>
#include <sys/prctl.h>
#include <sys/uio.h>

#include "agent/hooks/malloc.h"
#include "agent/os/signal_action.h"
#include "wire/samples.h"

#define RAW_CALL(...) arch_system_call((const long[7]){ __VA_ARGS__ })

enum {
    MILLISECOND = 1000000,
    SECOND = 1000 * MILLISECOND,
    FOREIGN_STACK_COPY = 64 << 10, /* of a stack whose end is not known, such as a fiber's */
    USUAL_SIGNAL_STACK = 8192,     /* SIGSTKSZ, while it was a constant */
    ROOMY_SIGNAL_STACK = 64 << 10,
    AUXV_SIGNAL_FRAME = 51, /* AT_MINSIGSTKSZ */
};

TimerSampling sampling;

static SignalHandler *_Atomic earlier_handler;
static size_t signal_frame_bytes;
static _Atomic bool has_tight_stack; /* some thread's alternate stack is the host's, and small */

int handler_create_timer(const SampledThread *thread, ThreadClock clock)
{
    enum { PER_THREAD = 4 };
    struct sigevent event = { .sigev_value.sival_int = (int)(thread - sampling.threads),
                              .sigev_signo = TIMER_SIGNAL,
                              .sigev_notify = SIGEV_THREAD_ID };
    const int clock_id = (int)(~(unsigned)thread->tid << 3 | PER_THREAD | clock);
    int timer = NO_TIMER;

    event._sigev_un._tid = thread->tid;
    return RAW_CALL(SYS_timer_create, clock_id, (long)&event, (long)&timer) ? NO_TIMER : timer;
}

void handler_delete_timers(SampledThread *thread)
{
    if (thread->user_timer != NO_TIMER)
        RAW_CALL(SYS_timer_delete, thread->user_timer);
    if (thread->full_timer != NO_TIMER)
        RAW_CALL(SYS_timer_delete, thread->full_timer);
    thread->user_timer = thread->full_timer = NO_TIMER;
}

static void set_timer(int timer, unsigned long first)
{
    const unsigned long period = (unsigned long)sampling.period;
    const unsigned long times[] = { period / SECOND, period % SECOND, first / SECOND,
                                    first % SECOND };

    if (timer != NO_TIMER)
        RAW_CALL(SYS_timer_settime, timer, 0, (long)times);
}

void handler_stop_timers(const SampledThread *thread)
{
    set_timer(thread->full_timer, 0);
    set_timer(thread->user_timer, 0);
}

static unsigned long first_delay(const SampledThread *thread)
{
    /* Only the thread itself can make room for the signal, which it does in its next hook. */
    if (thread->has_unknown_stack)
        return 30 * MILLISECOND;
    if (!thread->host_stack.ss_size)
        return 0;
    /* Coroutine libraries set an alternate stack only to leave a frame on it, and take it away at
     * once. One tick can add 10 ms to the user clock. */
    return thread->user_mode_only ? 11 * MILLISECOND : MILLISECOND;
}

void handler_set_timers(const SampledThread *thread)
{
    const unsigned long delay = first_delay(thread);

    if (sampling.holds || thread->has_unfit_stack) {
        handler_stop_timers(thread);
    } else if (thread->user_mode_only) {
        set_timer(thread->full_timer, 0);
        set_timer(thread->user_timer, MAX(delay, (unsigned long)sampling.period));
    } else {
        set_timer(thread->full_timer, MAX(delay, (unsigned long)sampling.period));
    }
}

void handler_judge_stack(SampledThread *thread)
{
    const size_t size = thread->host_stack.ss_size;
    /* A sample can come while a handler of the host's is there already. */
    const size_t needed = sampling.host_has_stack_handlers
                              ? USUAL_SIGNAL_STACK + signal_frame_bytes
                              : MAX(USUAL_SIGNAL_STACK, signal_frame_bytes);

    if (size && size < needed && !atomic_exchange(&thread->has_unfit_stack, true))
        link_note_missed(MISSED_TIMER_STACK);
    if (size && size < ROOMY_SIGNAL_STACK)
        has_tight_stack = true;
}

bool handler_examine_stack(SampledThread *thread, stack_t *stack)
{
    const bool has_none = stack->ss_flags & SS_DISABLE || !stack->ss_size;

    thread->has_unknown_stack = false;
    thread->host_stack.ss_sp = stack->ss_sp;
    thread->host_stack.ss_size =
        has_none || stack->ss_sp == thread->signal_stack ? 0 : stack->ss_size;
    handler_judge_stack(thread);
    if (has_none)
        *stack = (stack_t){ .ss_sp = thread->signal_stack, .ss_size = SIGNAL_STACK_BYTES };
    return has_none;
}

static bool take_slot(SampledThread *thread)
{
    /* It still has one if a handler of the host's has jumped out of ours. */
    for (unsigned i = 0; !thread->filled_slot && i < sampling.slot_count; i++) {
        _Atomic uint32_t *owner = &agent_link.session->slot_owners[i];
        uint32_t is_free = 0;

        if (!*owner && atomic_compare_exchange_strong(owner, &is_free, agent_link.key))
            thread->filled_slot = i + 1;
    }
    return thread->filled_slot;
}

static uint32_t copy_stack(const SampledThread *thread, uintptr_t sp, SampleSlot *slot)
{
    const size_t in_use = thread->stack_top - sp;
    const struct iovec to = { slot->stack,
                              in_use <= SLOT_STACK_BYTES ? in_use : FOREIGN_STACK_COPY };
    const struct iovec from = { (void *)sp, to.iov_len };
    const long size = RAW_CALL(SYS_process_vm_readv, thread->tid, (long)&to, 1, (long)&from, 1);

    return size > 0 ? (uint32_t)size : 0;
}

static void take_sample(SampledThread *thread, const ucontext_t *context, unsigned periods)
{
    if (!take_slot(thread)) {
        link_note_missed(MISSED_SAMPLES);
        return;
    }

    const unsigned index = thread->filled_slot - 1;
    SampleSlot *slot = sample_slot_at(sampling.slots, index);

    slot->tid = thread->tid;
    slot->periods = periods;
    slot->word_size = sizeof(void *);
    slot->pc = arch_context_pc(context);
    for (unsigned i = 0; i < ARCH_CONTEXT_REGISTERS; i++)
        slot->registers[i] = arch_context_register(context, i);
    slot->stack_size = copy_stack(thread, arch_context_sp(context), slot);
    RAW_CALL(SYS_prctl, PR_GET_NAME, (long)slot->thread_name);
    RAW_CALL(SYS_GET_TIME, CLOCK_MONOTONIC, (long)&slot->time);
    thread->filled_slot = 0;
    atomic_store_explicit(&agent_link.session->slot_owners[index], agent_link.key | SLOT_IS_READY,
                          memory_order_release);
}

static void on_timer(SampledThread *thread, ucontext_t *context, unsigned periods)
{
    if (!agent_link.joined || !link_has_recorder()) {
        handler_stop_timers(thread);
        return;
    }

    /* The kernel installs this alternate stack when the handler returns. */
    handler_examine_stack(thread, &context->uc_stack);
    /* The thread makes calls that are not restarted, and not through libc: see waits.c. */
    const bool was_interrupted =
        arch_context_result(context) == -EINTR && !atomic_exchange(&thread->user_mode_only, true);
    if (was_interrupted || thread->has_unfit_stack)
        handler_set_timers(thread);
    if (sampling.generation == wiped_on_fork.generation && !agent_link.session->samples_paused)
        take_sample(thread, context, periods);
}

/* Mostly it is glibc's signal, by which setuid() reaches every thread. */
static void pass_on(int number, siginfo_t *info, void *context)
{
    static const KernelAction default_action;
    SignalHandler *handler = earlier_handler;

    if (!handler) {
        RAW_CALL(SYS_rt_sigaction, number, (long)&default_action, 0, sizeof default_action.mask);
        RAW_CALL(SYS_tgkill, RAW_CALL(SYS_getpid), RAW_CALL(SYS_gettid), number);
    } else if ((void *)handler != (void *)SIG_IGN) {
        handler(number, info, context);
    }
}

static void on_signal(int number, siginfo_t *info, void *context)
{
    const unsigned index = (unsigned)info->si_value.sival_int;

    if (info->si_code != SI_TIMER || index >= sampling.thread_count) {
        pass_on(number, info, context);
        return;
    }
    sampling.running_handlers++;
    if (sampling.is_on && !sampling.holds)
        on_timer(&sampling.threads[index], context, 1 + (unsigned)info->si_overrun);
    sampling.running_handlers--;
}

/* A handler of the host's that interrupts ours runs on our stack, which a garbage collector's
 * cannot bear. But to block a signal that is meant for the whole process is to send it to another
 * thread, and so to interrupt that one's call. A repeating timer's signal is blocked all the same:
 * its handler may switch to another fiber, and leave its frame where the next sample goes. */
static uint64_t signals_to_block(void)
{
    const uint64_t sent_to_threads =
        SIGNAL_BIT(SIGUSR1) | SIGNAL_BIT(SIGUSR2) | SIGNAL_BIT(SIGPWR) | SIGNAL_BIT(SIGXCPU) |
        SIGNAL_BIT(SIGXFSZ) | SIGNAL_BIT(SIGSTKFLT) | ~(SIGNAL_BIT(32) - 1);

    if (sampling.thread_count <= 1)
        return ~FAULT_SIGNALS;
    return has_tight_stack ? ~(FAULT_SIGNALS | SIGNALS_IGNORED_BY_DEFAULT)
                           : sent_to_threads | sampling.host_timer_signals;
}

bool handler_install(void)
{
    KEEP_ERRNO();
    const KernelAction ours = kernel_action(
        on_signal, SA_ONSTACK, signals_to_block() & ~(SIGNAL_BIT(SIGKILL) | SIGNAL_BIT(SIGSTOP)));
    KernelAction present = { 0 };

    awaits_first_thread = *glibc_single_threaded;
    signal_frame_bytes = getauxval(AUXV_SIGNAL_FRAME) ?: MIN_PAGE_BYTES;
    if (RAW_CALL(SYS_rt_sigaction, TIMER_SIGNAL, 0, (long)&present, sizeof present.mask) != 0)
        return false;
    if (present.handler != on_signal)
        earlier_handler = present.handler;
    else if (present.mask == ours.mask)
        return true;
    if (RAW_CALL(SYS_rt_sigaction, TIMER_SIGNAL, (long)&ours, (long)&present, sizeof ours.mask))
        return false;
    /* Another thread's first pthread_create() may have come between the two calls. */
    if (present.handler != on_signal)
        earlier_handler = present.handler;
    return true;
}
