/* Changes its host's state without libc, in the function that -DWHEN marks. With -DTIDY it puts all
 * of it back. */
#include <signal.h>
#include <stdint.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "instructions.h"

#ifndef WHEN
#define WHEN used
#endif

__attribute__((WHEN, visibility("default"))) void change(void)
{
    const uint64_t signals = 1 << (SIGINT - 1), ignore[4] = { (uintptr_t)SIG_IGN };
    uint64_t limits[2], action[4];

    flush_to_zero(true);
    call_kernel(SYS_rt_sigprocmask, SIG_BLOCK, (long)&signals, 0, sizeof signals);
    call_kernel(SYS_rt_sigaction, SIGPIPE, (long)ignore, (long)action, sizeof signals);
    call_kernel(SYS_prlimit64, 0, RLIMIT_NOFILE, 0, (long)limits);
    call_kernel(SYS_prlimit64, 0, RLIMIT_NOFILE, (long)(uint64_t[]){ 200, limits[1] }, 0);

    const long mask = call_kernel(SYS_umask, 077, 0, 0, 0);
#ifdef TIDY
    flush_to_zero(false);
    call_kernel(SYS_rt_sigprocmask, SIG_UNBLOCK, (long)&signals, 0, sizeof signals);
    call_kernel(SYS_rt_sigaction, SIGPIPE, (long)action, 0, sizeof signals);
    call_kernel(SYS_prlimit64, 0, RLIMIT_NOFILE, (long)limits, 0);
    call_kernel(SYS_umask, mask, 0, 0, 0);
#else
    (void)mask;
    call_kernel(SYS_chdir, (long)"/", 0, 0, 0);
    call_kernel(SYS_sched_setscheduler, 0, 3 /* SCHED_BATCH */, (long)&(int){ 0 }, 0);
#endif
}

#ifdef EMPTIES_ENVIRONMENT
__attribute__((constructor)) static void empty_environment(void)
{
    environ = NULL;
}
#endif
