/* The system calls that the recorder must recognise in a host, whose numbers may not be its own.
 * This includes no header, so that a table can be made from another architecture's. */
#ifndef PLUGPROF_ARCH_CALL_NAMES_H
#define PLUGPROF_ARCH_CALL_NAMES_H

/* clang-format off */
#define FOR_EACH_CALL_NAME(each)                                                                 \
    each(read) each(write) each(pread64) each(readv) each(writev) each(sendfile) each(getrandom) \
    each(sendto) each(recvfrom) each(sendmsg) each(recvmsg) each(sendmmsg) each(recvmmsg)        \
    each(socketcall) each(socket) each(connect) each(setsockopt) each(getsockopt)                \
    each(openat) each(close) each(fstat) each(newfstatat)                                        \
    each(mmap) each(munmap) each(mremap) each(mprotect) each(madvise) each(brk)                  \
    each(futex) each(nanosleep) each(restart_syscall) each(rt_sigprocmask) each(rt_sigreturn)    \
    each(getpid) each(getppid) each(gettid) each(geteuid) each(tgkill) each(clock_gettime)      \
    each(rt_sigaction) each(accept) each(accept4) each(io_getevents) each(semtimedop) each(ipc)  \
    each(epoll_wait) each(epoll_pwait) each(epoll_pwait2)                                        \
    each(rt_sigtimedwait) each(rt_sigtimedwait_time64)                                           \
    each(chdir) each(fchdir) each(umask) each(setrlimit) each(prlimit64) each(setpriority)       \
    each(sched_setaffinity) each(sched_setscheduler) each(sched_setparam) each(sched_setattr)
/* clang-format on */

#define CALL_ENUMERATOR(name) CALL_##name,
typedef enum { FOR_EACH_CALL_NAME(CALL_ENUMERATOR) CALL_NAME_COUNT } CallName;

#define CALL_NUMBER(name) __NR_##name,
extern const int native_call_numbers[CALL_NAME_COUNT];

#endif
