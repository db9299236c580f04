/* Has a stopped thread call a function and then go on as it was, with no tracer to help it.
 *
 * The function returns into a signal trampoline, above a frame like that of a signal handler. So
 * the kernel restores every register and the signal mask, and unwinders can step through the call.
 */
#ifndef PLUGPROF_ARCH_REMOTE_CALL_H
#define PLUGPROF_ARCH_REMOTE_CALL_H

#include <glib.h>

#include "arch/registers.h"

typedef struct {
    uint64_t function, arguments[2];
    uint64_t signal_return; /* where the process has its Arch's code of that name */
    uint64_t stack_top;     /* the frame goes below this */
    uint64_t signal_mask;   /* to be restored */
} RemoteCall;

/* `registers` are those to go on with, and become those that begin the call. Returns what must
 * first be written at their new stack pointer. NULL if the thread has state that cannot be saved.
 */
GByteArray *remote_call_prepare(pid_t tid, Registers *registers, const RemoteCall *call);

/* A value for the frame's ss_flags that is invalid, so that the alternate stack is left alone. */
enum { REMOTE_CALL_KEEP_SIGNAL_STACK = 3 };

#endif
