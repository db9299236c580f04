/* Alternate signal stacks. The last handler cannot run on a stack that has overflowed, so while it
 * stands in for SIGSEGV, a thread that has no alternate stack gets a spare one. The host's
 * sigaltstack() does not show it. Nothing here changes errno. */
#ifndef PLUGPROF_AGENT_HOOKS_SIGNAL_STACK_H
#define PLUGPROF_AGENT_HOOKS_SIGNAL_STACK_H

#include <signal.h>

#include "agent/os/system.h"

/* The host's SA_ONSTACK handlers run there too. */
enum { SIGNAL_STACK_BYTES = (sizeof(void *) == 4 ? 128 : 512) << 10 };

/* That many bytes above a guard page, or NULL. */
char *signal_stack_map(void);

/* Whether threads that start from now on get one. The calling thread's is put aside, or back. */
void signal_stack_want_spares(bool are_wanted);

/* Puts the calling thread's aside. It writes no memory, so the child of a vfork may call it. */
void signal_stack_put_aside(void);
/* Whether a thread may be left with a stack of ours after signal_stack_want_spares(false). */
bool signal_stack_may_remain(void);

/* For a handler's last two arguments: whether it runs only thanks to a stack of ours, since its
 * frame would not fit the stack that it has interrupted. On any other stack it reads neither of
 * them, and no thread-local data. */
bool signal_stack_hides_overflow(const siginfo_t *info, const ucontext_t *context);

/* Gives the calling thread one, if they are wanted. Not for a signal handler. */
void signal_stack_give_spare(void);

/* One stack, and a place for what its thread is to run. */
typedef struct {
    _Atomic pid_t tid; /* 0 if it is free; -1 while it is reserved */
    _Atomic pid_t pid;
    char *stack;
    void *(*routine)(void *);
    void *argument;
} SpareStack;

/* NULL if none is wanted, or none is left. */
SpareStack *signal_stack_reserve(void);
/* For the calling thread, until it ends. `spare` may be NULL. */
void signal_stack_use(SpareStack *spare);
/* For a thread that could not be started. */
void signal_stack_cancel(SpareStack *spare);

/* Only the timer sampler listens. It makes the host's call and sets 0 or a negative errno, or
 * returns false to leave that to libc. */
TOPIC(bool, signal_stack_setting, (const stack_t *stack, stack_t *old, long *result));
/* After the host has set a stack, or with a `start` of NULL removed it. `frame` is the hook's. */
TOPIC(void, signal_stack_set, (void *start, const uintptr_t *frame));

#endif
