/* Each of these shows the host the default action where the kernel has the last handler, and puts
 * that handler back when the host asks for the default. */
#include "agent/hooks/signals.h"

#include "agent/core/thread.h"
#include "agent/hooks/hooks.h"
#include "agent/hooks/last_handler.h"

static void finish_setting(int number, sighandler_t handler, const uintptr_t *frame)
{
    last_handler_install(number);
    NOTIFY(handler_set, number, handler, frame);
}

static void hide_last_handler(int number, struct sigaction *old)
{
    const KernelAction *hidden = last_handler_hidden_action(number, old->sa_handler);

    if (!hidden)
        return;
    old->sa_sigaction = hidden->handler;
    old->sa_flags = (int)hidden->flags;
    old->sa_restorer = hidden->restorer;
    memcpy(&old->sa_mask, &hidden->mask, sizeof hidden->mask);
}

static sighandler_t hosts_handler(int number, sighandler_t handler)
{
    const KernelAction *hidden = last_handler_hidden_action(number, handler);

    return hidden ? (sighandler_t)(void *)hidden->handler : handler;
}

/* `old` may be `action`. */
#define ACTION_SETTER(name)                                                                   \
    INTERPOSE(int, name, (int number, const struct sigaction *action, struct sigaction *old)) \
    {                                                                                         \
        const sighandler_t handler = action ? action->sa_handler : NULL;                      \
                                                                                              \
        if (action)                                                                           \
            NOTIFY(action_setting, number, action);                                           \
                                                                                              \
        const uint64_t before = action ? ASK(action_changing, 0, number) : 0;                 \
        const int result = REAL(name)(number, action, old);                                   \
        if (action)                                                                           \
            NOTIFY(action_changed, number, before, THIS_FRAME());                             \
        if (result == 0 && old)                                                               \
            hide_last_handler(number, old);                                                   \
        if (result == 0 && action)                                                            \
            finish_setting(number, handler, THIS_FRAME());                                    \
        return result;                                                                        \
    }

ACTION_SETTER(sigaction)
ACTION_SETTER(__sigaction)

#define HANDLER_SETTER(name)                                                         \
    INTERPOSE(sighandler_t, name, (int number, sighandler_t handler))                \
    {                                                                                \
        const uint64_t before = ASK(action_changing, 0, number);                     \
        const sighandler_t old = hosts_handler(number, REAL(name)(number, handler)); \
                                                                                     \
        NOTIFY(action_changed, number, before, THIS_FRAME());                        \
        if (old != SIG_ERR && handler != SIG_HOLD)                                   \
            finish_setting(number, handler, THIS_FRAME());                           \
        return old;                                                                  \
    }

HANDLER_SETTER(signal)
HANDLER_SETTER(__sysv_signal)
HANDLER_SETTER(sysv_signal)
HANDLER_SETTER(bsd_signal)
HANDLER_SETTER(ssignal)
HANDLER_SETTER(sigset)

static long call_sigaction(long call, long signal, long action, long old, long size, long e, long f)
{
    const int number = (int)signal;

    if (action)
        NOTIFY(raw_action_setting, number);

    const uint64_t before = action ? ASK(action_changing, 0, number) : 0;
    const long result =
        system_call_unchecked(&(SystemCall){ { call, signal, action, old, size, e, f } });
    if (action)
        NOTIFY(action_changed, number, before, THIS_FRAME());

    const KernelAction *hidden =
        result == 0 && old ? last_handler_hidden_action(number, *(void **)old) : NULL;
    if (hidden)
        memcpy((void *)old, hidden, sizeof *hidden);
    if (result == 0 && action)
        last_handler_install(number);
    return result;
}

LISTEN(SyscallStandIn *, syscall_stand_in, (long number))
{
    return number == SYS_rt_sigaction ? call_sigaction : NULL;
}
