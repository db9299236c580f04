/* A seccomp filter such as a sandboxed host installs: a list of calls, and one answer for the rest.
 */
#ifndef ALLOW_LIST_H
#define ALLOW_LIST_H

#include <linux/filter.h>
#include <linux/seccomp.h>
#include <stddef.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

#include "specimen.h"

#if defined(__i386__)
#define CALLS_TO_MAP SYS_mmap2
#else
#define CALLS_TO_MAP SYS_mmap
#endif
#define CALLS_TO_ALLOCATE                                                                 \
    SYS_write, SYS_exit, SYS_exit_group, SYS_brk, CALLS_TO_MAP, SYS_munmap, SYS_mprotect, \
        SYS_getrandom
#define CALLS_FOR_THREADS                                                                        \
    SYS_futex, SYS_clone, SYS_clone3, SYS_rt_sigprocmask, SYS_rt_sigaction, SYS_set_robust_list, \
        SYS_rseq, SYS_madvise

static inline void filter_calls(const int *calls, size_t count, unsigned listed, unsigned others)
{
    struct sock_filter rules[128] = { BPF_STMT(BPF_LD | BPF_W | BPF_ABS,
                                               offsetof(struct seccomp_data, nr)) };
    unsigned short length = 1;

    for (size_t i = 0; i < count; i++) {
        rules[length++] = (struct sock_filter)BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, calls[i], 0, 1);
        rules[length++] = (struct sock_filter)BPF_STMT(BPF_RET | BPF_K, listed);
    }
    rules[length++] = (struct sock_filter)BPF_STMT(BPF_RET | BPF_K, others);
    REQUIRE(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0);
    REQUIRE(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){ length, rules }) == 0);
}

#define FILTER_CALLS(listed, others, ...)                                                    \
    filter_calls((const int[]){ __VA_ARGS__ }, sizeof((int[]){ __VA_ARGS__ }) / sizeof(int), \
                 listed, others)
#define ALLOW_ONLY(others, ...) FILTER_CALLS(SECCOMP_RET_ALLOW, others, __VA_ARGS__)

#endif
