#include "agent/os/system.h"

#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>

#include "arch/native.h"

void (*system_on_refusal)(long number);

static _Atomic int calls_in_flight;
static pid_t noted_pid;

long system_call_unchecked(const SystemCall *call)
{
    enum { MAX_ERRNO = 4095 };
    const long result = arch_system_call(call->words);

    if (result >= 0 || result < -MAX_ERRNO)
        return result;
    errno = (int)-result;
    return -1;
}

/* Like libc's, it passes on six arguments, however many it was given. */
long system_call(long number, ...)
{
    SystemCall call = { { number } };
    long result = -1;
    va_list arguments;

    va_start(arguments, number);
    for (size_t i = 1; i < sizeof call.words / sizeof *call.words; i++)
        call.words[i] = va_arg(arguments, long);
    va_end(arguments);

    calls_in_flight++;
    if (seccomp_allows(&call)) {
        result = system_call_unchecked(&call);
    } else {
        if (system_on_refusal)
            system_on_refusal(number);
        errno = EPERM;
    }
    calls_in_flight--;
    return result;
}

pid_t system_pid(void)
{
    return system_permits(SYS_getpid) ? (pid_t)system_call(SYS_getpid) : noted_pid;
}

pid_t system_parent_pid(void)
{
    return system_permits(SYS_getppid) ? (pid_t)system_call(SYS_getppid) : -1;
}

pid_t system_tid(void)
{
    return system_permits(SYS_gettid) ? (pid_t)system_call(SYS_gettid) : system_cached_tid();
}

uid_t system_user(void)
{
    return (uid_t)system_call(SYS_GET_USER);
}

pid_t system_note_pid(void)
{
    calls_in_flight = 0;
    /* The one thread of a new process has the pid as its tid. */
    noted_pid = system_permits(SYS_getpid) ? system_pid() : system_tid();
    return noted_pid;
}

pid_t system_cached_tid(void)
{
    clockid_t clock;

    return pthread_getcpuclockid(pthread_self(), &clock) == 0 ? ~(clock >> 3) : 0;
}

void system_await_calls(void)
{
    const int64_t deadline = system_milliseconds() + 500;

    while (calls_in_flight > 0 && system_milliseconds() < deadline)
        system_sleep(100);
}

void system_sleep(long microseconds)
{
    const long delay[2] = { 0, microseconds * 1000 };

    /* The kernel resumes a sleep that a stop has interrupted with restart_syscall. */
    if (system_permits(SYS_nanosleep, (long)delay) && system_permits(SYS_restart_syscall))
        system_call(SYS_nanosleep, delay, NULL);
    else if (system_permits(SYS_sched_yield))
        system_call(SYS_sched_yield);
}

/* The vDSO answers for the coarse clock without a system call, whatever the clock source. */
int64_t system_milliseconds(void)
{
    struct timespec now = { 0 };

    clock_gettime(CLOCK_MONOTONIC_COARSE, &now);
    return (int64_t)now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

uint64_t system_inode(int fd)
{
#ifdef SYS_fstatat64
    const long by_path = SYS_fstatat64, by_descriptor = SYS_fstat64;
#else
    const long by_path = SYS_newfstatat, by_descriptor = SYS_fstat;
#endif
    struct stat64 status;

    /* An allow-list has the one that its libc uses. */
    const long result = system_permits(by_descriptor, fd)
                            ? system_call(by_descriptor, fd, &status)
                            : system_call(by_path, fd, "", &status, AT_EMPTY_PATH);
    return result == 0 ? status.st_ino : 0;
}

/* The kernel reads the new mask before it looks at the invalid first argument. */
bool system_can_read(uintptr_t page)
{
    KEEP_ERRNO();

    return page && system_call(SYS_rt_sigprocmask, -1, page, NULL, 8) < 0 && errno == EINVAL;
}

static bool read_link(const char *path, char *target, size_t size)
{
    return system_permits(SYS_readlinkat, AT_FDCWD) &&
           system_call(SYS_readlinkat, AT_FDCWD, path, target, size - 1) > 0;
}

PidNamespace system_pid_namespace_of_children(void)
{
    char own[32] = "", theirs[32] = "";

    if (!read_link("/proc/thread-self/ns/pid", own, sizeof own))
        return PID_NAMESPACE_UNKNOWN;
    /* The link for a namespace that has no process yet leads nowhere. */
    return read_link("/proc/thread-self/ns/pid_for_children", theirs, sizeof theirs) &&
                   strcmp(own, theirs) == 0
               ? PID_NAMESPACE_SAME
               : PID_NAMESPACE_OTHER;
}

/* The handler is the first word of the kernel's structure on every architecture. */
uintptr_t system_signal_handler(int signal)
{
    KEEP_ERRNO();
    uintptr_t action[8] = { 0 };

    system_call(SYS_rt_sigaction, signal, NULL, action, sizeof(uint64_t));
    return action[0];
}

static bool is_ignored(int signal)
{
    /* libc's own two signals get their handlers late, and can be inherited as ignored. */
    enum { FIRST_OF_LIBC = 32, LAST_OF_LIBC = 33 };

    if ((signal >= FIRST_OF_LIBC && signal <= LAST_OF_LIBC) ||
        !system_permits(SYS_rt_sigaction, signal, 0, (long)&signal, sizeof(uint64_t)))
        return false;

    const uintptr_t handler = system_signal_handler(signal);
    return handler == (uintptr_t)SIG_IGN ||
           (handler == (uintptr_t)SIG_DFL && SIGNALS_IGNORED_BY_DEFAULT & SIGNAL_BIT(signal));
}

/* The kernel discards an ignored signal only if the thread that it is sent to does not block it.
 * Otherwise it wakes another thread, whose call may then fail with EINTR or come back short. */
static SignalMask block_unless_ignored(uint64_t signals)
{
    KEEP_ERRNO();
    SignalMask before = { 0 };

    if (!system_permits(SYS_rt_sigprocmask, SIG_BLOCK) ||
        !system_permits(SYS_rt_sigprocmask, SIG_SETMASK))
        return before;
    for (int signal = 1; !*glibc_single_threaded && signal < NSIG; signal++)
        if (signals & SIGNAL_BIT(signal) && is_ignored(signal))
            signals &= ~SIGNAL_BIT(signal);
    before.saved =
        system_call(SYS_rt_sigprocmask, SIG_BLOCK, &signals, &before.mask, sizeof signals) == 0;
    return before;
}

SignalMask system_block_signals(void)
{
    return block_unless_ignored(~FAULT_SIGNALS);
}

SignalMask system_block_signals_and_faults(void)
{
    return block_unless_ignored(UINT64_MAX);
}

void system_restore_signals(const SignalMask *before)
{
    KEEP_ERRNO();

    if (before->saved)
        system_call(SYS_rt_sigprocmask, SIG_SETMASK, &before->mask, NULL, sizeof before->mask);
}
