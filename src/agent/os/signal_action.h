/* A signal's action as the kernel takes it, for handlers that libc is not to know of. */
#ifndef PLUGPROF_AGENT_OS_SIGNAL_ACTION_H
#define PLUGPROF_AGENT_OS_SIGNAL_ACTION_H

#include <signal.h>

#include "arch/signal_context.h"

typedef void SignalHandler(int, siginfo_t *, void *);

/* The argument of rt_sigaction. All zeros are the default action. */
typedef struct {
    SignalHandler *handler;
    unsigned long flags;
    void (*restorer)(void);
    uint64_t mask;
} KernelAction;

/* `flags` come on top of SA_SIGINFO and SA_RESTART. */
static inline KernelAction kernel_action(SignalHandler *handler, unsigned long flags, uint64_t mask)
{
    enum { HAS_RESTORER = 0x04000000 };
    void (*const restorer)(void) = ARCH_SIGNAL_RESTORER;

    return (KernelAction){ handler, flags | SA_SIGINFO | SA_RESTART | (restorer ? HAS_RESTORER : 0),
                           restorer, mask };
}

#endif
