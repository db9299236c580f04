/* The handler may interrupt anything, in a process whose heap is broken or used up. So it takes no
 * lock and maps nothing. */
#include "agent/hooks/last_handler.h"

#include <string.h>
#include <ucontext.h>

#include "agent/core/thread.h"
#include "agent/hooks/hooks.h"
#include "agent/hooks/signal_stack.h"

/* Without SIGSYS, since a process that is killed for one system call may be allowed no other. */
#define CRASH_SIGNALS ((FAULT_SIGNALS | SIGNAL_BIT(SIGABRT)) & ~SIGNAL_BIT(SIGSYS))

enum { ENTRIES = 8 };

static KernelAction hidden_actions[SIGSYS];
/* The host's, behind each of `entries`. None is ever changed: a runtime that has read an entry past
 * our hooks may chain to it after the host has set another handler. */
static KernelAction host_actions[SIGSYS][ENTRIES];
static _Atomic unsigned host_action_counts[SIGSYS];
static _Atomic bool host_has_handler[SIGSYS];
static _Atomic bool is_wanted;
static _Atomic pid_t dying_pid; /* a pid, since the child of a vfork shares it with its parent */
static _Atomic bool is_reporting;

static bool swap_action(int number, const KernelAction *action, KernelAction *old)
{
    return system_call(SYS_rt_sigaction, number, action, old, sizeof old->mask) == 0;
}

/* NULL if the recorder has stopped answering. */
static DeathNotice *take_notice(void)
{
    for (DeathNotice *notices = agent_link.session->deaths;;) {
        const uint32_t first_turn = notices->turn;

        for (DeathNotice *notice = notices; notice < notices + DEATH_NOTICES; notice++) {
            uint32_t turn = notice->turn / NOTICE_TURNS * NOTICE_TURNS;

            if (atomic_compare_exchange_strong(&notice->turn, &turn, turn + NOTICE_FILLING))
                return notice;
        }
        if (!link_wait(wiped_on_fork.generation, &notices->turn, first_turn))
            return NULL;
    }
}

/* With no `info`, the signal has not struck: see report_reset(). */
static void report(int number, const siginfo_t *info, const ucontext_t *context, pid_t pid)
{
    DeathNotice *notice = agent_link.joined && link_has_recorder() ? take_notice() : NULL;

    if (!notice)
        return;
    notice->key = agent_link.key;
    notice->is_keyless = !wiped_on_fork.generation || pid != link_pid();
    notice->nested_pids = agent_link.nested_pids || system_parent_pid() == 0;
    notice->fork_serial = self.fork_serial;
    notice->pid = pid;
    notice->tid = system_tid();
    notice->word_size = sizeof(void *);
    notice->signal = number;
    notice->origin = !info                                       ? DEATH_IS_EXPECTED
                     : info->si_code <= 0 && info->si_pid == pid ? DEATH_BY_OWN_SIGNAL
                                                                 : DEATH_BY_OTHER_CAUSE;
    notice->code =
        !info || (info->si_code == SI_TKILL && info->si_pid != pid) ? SI_USER : info->si_code;
    notice->address = info ? (uintptr_t)info->si_addr : 0;
    notice->pc = arch_context_pc(context);
    for (unsigned i = 0; i < ARCH_CONTEXT_REGISTERS; i++)
        notice->registers[i] = arch_context_register(context, i);

    const uint32_t ready = atomic_fetch_add_explicit(&notice->turn, 1, memory_order_release) + 1;
    link_ring();
    link_wait(wiped_on_fork.generation, &notice->turn, ready);
}

void last_handler_await_death(void)
{
    KEEP_ERRNO();
    enum { MILLISECOND = 1000, GRACE_MS = 1000 };

    if (!dying_pid || dying_pid != system_pid())
        return;
    for (int64_t reported = system_milliseconds(); system_milliseconds() - reported < GRACE_MS;) {
        system_sleep(MILLISECOND);
        if (is_reporting)
            reported = system_milliseconds();
    }
}

/* The signal is blocked until the handler returns. It then strikes with its first siginfo and the
 * interrupted registers, so a core shows nothing of the handler. Running the instruction again
 * would not do: another thread may have mapped the address meanwhile. */
static void raise_again(int number, siginfo_t *info, ucontext_t *context, pid_t pid)
{
    static const KernelAction default_action;

    if (!swap_action(number, &default_action, NULL)) {
        sigaddset(&context->uc_sigmask, number); /* the kernel kills for a blocked fault */
        return;
    }
    sigdelset(&context->uc_sigmask, number);
    if (system_call(SYS_rt_tgsigqueueinfo, pid, system_tid(), number, info) != 0)
        system_call(SYS_tgkill, pid, system_tid(), number);
}

static void on_fatal_signal(int number, siginfo_t *info, void *context)
{
    KEEP_ERRNO();
    const pid_t pid = system_pid();

    /* The first process of a pid namespace survives the signals that are sent to it. */
    if (pid == 1 && info->si_code <= 0)
        return;
    if (atomic_exchange(&dying_pid, pid) == pid) {
        last_handler_await_death();
    } else {
        is_reporting = true;
        report(number, info, context, pid);
        is_reporting = false;
    }
    raise_again(number, info, context, pid);
}

/* In 64 bit a handler's frame is the same with SA_SIGINFO, so its entry can be given that flag. */
static bool gets_context(const KernelAction *action)
{
    return action->flags & SA_SIGINFO || sizeof(void *) == 8;
}

/* Without our stack the kernel would have ended the process, whatever the handler. */
static __attribute__((noinline)) void die_of_overflow(siginfo_t *info, void *context)
{
    system_block_signals_and_faults(); /* until the handler returns */
    on_fatal_signal(SIGSEGV, info, context);
}

/* It ends in a jump, so the host's handler finds the stack as the kernel left it. Without
 * SA_SIGINFO `info` and `context` mean nothing. */
static inline __attribute__((always_inline)) void enter(unsigned entry, int number, siginfo_t *info,
                                                        void *context)
{
    const KernelAction *action = &host_actions[number][entry];

    if (number == SIGSEGV && gets_context(action) && signal_stack_hides_overflow(info, context)) {
        die_of_overflow(info, context);
        return;
    }
    if (action->flags & SA_RESETHAND) /* the kernel has just put the default action back */
        last_handler_install(number);
    action->handler(number, info, context);
}

#define FOR_EACH_ENTRY(X) X(0) X(1) X(2) X(3) X(4) X(5) X(6) X(7)
#define DEFINE_ENTRY(entry)                                               \
    static void enter_##entry(int number, siginfo_t *info, void *context) \
    {                                                                     \
        enter(entry, number, info, context);                              \
    }
#define NAME_ENTRY(entry) enter_##entry,

FOR_EACH_ENTRY(DEFINE_ENTRY)
static SignalHandler *const entries[ENTRIES] = { FOR_EACH_ENTRY(NAME_ENTRY) };

const KernelAction *last_handler_hidden_action(int number, const void *handler)
{
    if (number < 1 || number >= SIGSYS)
        return NULL;
    for (unsigned i = 0; i < ENTRIES; i++)
        if (handler == (void *)entries[i])
            return &host_actions[number][i];
    return handler == (void *)on_fatal_signal ? &hidden_actions[number] : NULL;
}

/* A crash reporter puts the default action back and sends the signal again, which then has no
 * address and may strike another thread. So the recorder looks now for a fault under this stack. */
static __attribute__((noinline)) void report_reset(int number)
{
    ucontext_t context = { 0 };

    if (number == SIGABRT || number == SIGTRAP || !system_permits(SYS_rt_sigprocmask, SIG_BLOCK))
        return;

    BLOCK_SIGNALS();
    if (getcontext(&context) == 0)
        report(number, NULL, &context, system_pid());
}

static bool filters_allow_handler(int number)
{
    return system_permits(SYS_rt_sigaction, number) && system_permits(SYS_rt_sigreturn) &&
           system_permits(SYS_getpid) && system_permits(SYS_gettid) &&
           system_permits(SYS_rt_tgsigqueueinfo, link_pid(), system_cached_tid(), number);
}

/* Puts `action` in the place of the handler `expected`, and leaves any other. */
static void replace(int number, SignalHandler *expected, const KernelAction *action,
                    KernelAction *replaced)
{
    KernelAction present;

    if (!swap_action(number, NULL, &present) || present.handler != expected)
        return;
    if (replaced)
        *replaced = present;
    /* Another thread may have set a handler between the two calls. */
    if (swap_action(number, action, &present) && present.handler != expected)
        swap_action(number, &present, NULL);
}

static void stand_in_for_default(int number)
{
    /* Where the signal's frame does not fit, the kernel ends the process with SIGSEGV. So only that
     * signal may risk an alternate stack, which an overflow needs. */
    const KernelAction ours =
        kernel_action(on_fatal_signal, number == SIGSEGV ? SA_ONSTACK : 0, UINT64_MAX);

    if (atomic_exchange(&host_has_handler[number], false))
        report_reset(number);
    replace(number, NULL, &ours, &hidden_actions[number]);
}

/* ENTRIES or more if none is left. */
static unsigned take_entry(int number, const KernelAction *action)
{
    for (unsigned i = 0; i < ENTRIES; i++)
        if (memcmp(&host_actions[number][i], action, sizeof *action) == 0)
            return i;

    const unsigned entry =
        host_action_counts[number] < ENTRIES ? host_action_counts[number]++ : ENTRIES;
    if (entry < ENTRIES)
        host_actions[number][entry] = *action;
    return entry;
}

static void stand_before_host(int number, const KernelAction *action)
{
    const bool may_see_overflow = number == SIGSEGV && action->flags & SA_ONSTACK &&
                                  gets_context(action) && signal_stack_may_remain();

    if (!(action->flags & SA_RESETHAND || may_see_overflow) ||
        last_handler_hidden_action(number, (void *)action->handler))
        return;

    const unsigned entry = take_entry(number, action);
    if (entry < ENTRIES)
        replace(number, action->handler,
                &(KernelAction){ entries[entry],
                                 action->flags | (gets_context(action) ? SA_SIGINFO : 0),
                                 action->restorer, action->mask },
                NULL);
}

void last_handler_install(int number)
{
    KEEP_ERRNO();
    KernelAction present;

    if (!is_wanted || number < 1 || number >= SIGSYS || !(CRASH_SIGNALS & SIGNAL_BIT(number)))
        return;
    if (!filters_allow_handler(number) || link_pid() != system_pid() ||
        !swap_action(number, NULL, &present)) {
        if (number == SIGSEGV)
            signal_stack_put_aside();
        return;
    }

    const bool is_default = !present.handler || present.handler == on_fatal_signal;
    if (is_default)
        stand_in_for_default(number);
    else
        host_has_handler[number] = (void *)present.handler != (void *)SIG_IGN;
    if (number == SIGSEGV)
        signal_stack_want_spares(is_default);
    if (!is_default && (void *)present.handler != (void *)SIG_IGN)
        stand_before_host(number, &present);
}

static void install_all(void)
{
    for (int number = 1; number < SIGSYS; number++)
        last_handler_install(number);
}

/* An agent that does not stand in front of libc could not hide the handler. */
LISTEN(void, joined, (void))
{
    is_wanted =
        agent_link.features & WIRE_LAST_HANDLER && !hooks_are_injected() && !hooks_are_behind_libc;
    install_all();
    signal_stack_give_spare();
}

/* Afterwards the filter might not allow the handler to be taken away. */
LISTEN(void, filter_installing, (void))
{
    KEEP_ERRNO();

    for (int number = 1; number < SIGSYS; number++) {
        if (!is_wanted || !(CRASH_SIGNALS & SIGNAL_BIT(number)) || !filters_allow_handler(number))
            continue;
        replace(number, on_fatal_signal, &hidden_actions[number], NULL);
        for (unsigned i = 0; i < ENTRIES && i < host_action_counts[number]; i++)
            replace(number, entries[i], &host_actions[number][i], NULL);
    }
}

LISTEN(void, filter_installed, (void))
{
    install_all();
}

__attribute__((destructor)) static void await_death_in_exit(void)
{
    last_handler_await_death();
}
