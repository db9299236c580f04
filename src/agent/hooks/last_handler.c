/* The handler may interrupt anything, in a process whose heap is broken or used up. So it takes no
 * lock and maps nothing. */
#include "agent/hooks/last_handler.h"

#include "agent/core/thread.h"
#include "agent/hooks/hooks.h"

/* Without SIGSYS, since a process that is killed for one system call may be allowed no other. */
#define CRASH_SIGNALS ((FAULT_SIGNALS | SIGNAL_BIT(SIGABRT)) & ~SIGNAL_BIT(SIGSYS))

static KernelAction hidden_actions[SIGSYS];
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
    notice->code = info->si_code == SI_TKILL && info->si_pid != pid ? SI_USER : info->si_code;
    notice->address = (uintptr_t)info->si_addr;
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

const KernelAction *last_handler_hidden_action(int number, const void *handler)
{
    return handler == (void *)on_fatal_signal && number < SIGSYS ? &hidden_actions[number] : NULL;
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

void last_handler_install(int number)
{
    KEEP_ERRNO();

    if (!is_wanted || number < 1 || number >= SIGSYS || !(CRASH_SIGNALS & SIGNAL_BIT(number)) ||
        !filters_allow_handler(number) || link_pid() != system_pid())
        return;

    /* Where the signal's frame does not fit, the kernel ends the process with SIGSEGV. So only that
     * signal may risk an alternate stack, which an overflow needs. */
    const KernelAction ours =
        kernel_action(on_fatal_signal, number == SIGSEGV ? SA_ONSTACK : 0, UINT64_MAX);
    replace(number, NULL, &ours, &hidden_actions[number]);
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
}

/* Afterwards the filter might not allow the handler to be taken away. */
LISTEN(void, filter_installing, (void))
{
    KEEP_ERRNO();

    for (int number = 1; number < SIGSYS; number++)
        if (is_wanted && CRASH_SIGNALS & SIGNAL_BIT(number) && filters_allow_handler(number))
            replace(number, on_fatal_signal, &hidden_actions[number], NULL);
}

LISTEN(void, filter_installed, (void))
{
    install_all();
}

__attribute__((destructor)) static void await_death_in_exit(void)
{
    last_handler_await_death();
}
