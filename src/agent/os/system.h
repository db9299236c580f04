/* The agent's system calls. It makes them itself, because libc's wrappers are cancellation points
 * or someone's hooks, and it first runs the host's seccomp filters on each. */
#ifndef PLUGPROF_AGENT_OS_SYSTEM_H
#define PLUGPROF_AGENT_OS_SYSTEM_H

#include <errno.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "agent/os/glibc.h"
#include "agent/os/mappings.h"
#include "agent/os/seccomp.h"
#include "agent/os/topics.h"

#define EXPORT __attribute__((visibility("default")))
#define LIKELY(condition) __builtin_expect(!!(condition), 1)
#define UNLIKELY(condition) __builtin_expect(!!(condition), 0)
#define UNPREDICTABLE(condition) __builtin_expect_with_probability(!!(condition), 1, 0.5)

/* i386 has later forms of these, with wider types. */
#ifdef SYS_geteuid32
#define SYS_GET_USER SYS_geteuid32
#define SYS_GET_TIME SYS_clock_gettime64
#else
#define SYS_GET_USER SYS_geteuid
#define SYS_GET_TIME SYS_clock_gettime
#endif

static inline void system_restore_errno(const int *saved)
{
    errno = *saved;
}

/* Puts errno back when the enclosing scope ends. */
#define KEEP_ERRNO() \
    const int saved_errno __attribute__((cleanup(system_restore_errno), unused)) = errno

/* Whether the host's filters allow a call, given its number and arguments. Arguments that are left
 * out count as 0. */
#define system_permits(...) seccomp_allows(&(SystemCall){ { __VA_ARGS__ } })

/* Like syscall(). A call that the filters do not allow is never made: it fails with EPERM, and is
 * passed to `system_on_refusal`. Code that loses nothing by going without a call asks
 * system_permits() first. */
long system_call(long number, ...);
/* The same for a call of the host's own, which is always made. */
long system_call_unchecked(const SystemCall *call);
/* NULL at first. */
extern void (*system_on_refusal)(long number) __attribute__((visibility("hidden")));

/* At the start and after a fork. Returns the pid, which system_pid() gives if it may not ask. */
pid_t system_note_pid(void);
pid_t system_pid(void);
pid_t system_tid(void);
/* -1 if it may not ask. */
pid_t system_parent_pid(void);
/* The effective one. */
uid_t system_user(void);
/* The calling thread's tid as libc knows it, with no system call. After a fork that bypassed libc
 * it is the parent's. */
pid_t system_cached_tid(void);

/* Returns when the calls that other threads have been allowed are over, or after half a second. */
void system_await_calls(void);

/* Where sleeping is not allowed it yields, or returns at once. Changes errno. */
void system_sleep(long microseconds);
/* CLOCK_MONOTONIC. */
int64_t system_milliseconds(void);

/* The inode of an open descriptor, or 0. Changes errno. */
uint64_t system_inode(int fd);
/* Whether the page at `page` can be read. Takes one system call. Keeps errno. */
bool system_can_read(uintptr_t page);
/* Whether the calling thread's children would start in another pid namespace. Changes errno. */
typedef enum { PID_NAMESPACE_SAME, PID_NAMESPACE_OTHER, PID_NAMESPACE_UNKNOWN } PidNamespace;
PidNamespace system_pid_namespace_of_children(void);

#define SIGNAL_BIT(number) (UINT64_C(1) << ((number)-1))
/* If one of these is raised while it is blocked, the kernel kills the process. */
#define FAULT_SIGNALS                                                                     \
    (SIGNAL_BIT(SIGSEGV) | SIGNAL_BIT(SIGBUS) | SIGNAL_BIT(SIGILL) | SIGNAL_BIT(SIGFPE) | \
     SIGNAL_BIT(SIGTRAP) | SIGNAL_BIT(SIGSYS))
#define SIGNALS_IGNORED_BY_DEFAULT \
    (SIGNAL_BIT(SIGCHLD) | SIGNAL_BIT(SIGCONT) | SIGNAL_BIT(SIGURG) | SIGNAL_BIT(SIGWINCH))

typedef struct {
    uint64_t mask;
    bool saved;
} SignalMask;

/* The signal's handler, SIG_IGN or SIG_DFL, as the kernel has it. Keeps errno. */
uintptr_t system_signal_handler(int signal);

/* Both leave ignored signals alone, and always block signal 32. In a host with threads they make a
 * system call for each signal. The second is for a clone(), whose child must run no handler. */
SignalMask system_block_signals(void);
SignalMask system_block_signals_and_faults(void);
void system_restore_signals(const SignalMask *before);

/* Until the enclosing scope ends, no handler runs on this thread but for a fault. For rare work
 * that cannot be left half done. Keeps errno. */
#define BLOCK_SIGNALS()                                                                       \
    const SignalMask saved_signals __attribute__((cleanup(system_restore_signals), unused)) = \
        system_block_signals()

static inline void system_advise(void *address, size_t size, int advice)
{
    if (system_permits(SYS_madvise, (long)address, (long)size, advice))
        system_call(SYS_madvise, address, size, advice);
}

static inline void system_close(int fd)
{
    if (fd >= 0)
        system_call(SYS_close, fd);
}

#endif
