/* deny perf|ptrace|both|all|strange|userfaultfd COMMAND...: runs the command under a seccomp
 * filter.
 *
 * The first three refuse those calls, as a container does, and "all" also kills for a timer's copy
 * of the stack. "strange" refuses perf events and kills for a call number that no kernel has, as a
 * filter with a list of allowed calls does. "userfaultfd" refuses that and perf events. */
#include <errno.h>
#include <linux/audit.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <stddef.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

#include "specimen.h"

#define LOAD(field) BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, field))
#define RETURN(action) BPF_STMT(BPF_RET | BPF_K, action)
#define RETURN_IF(test, value, action) \
    BPF_JUMP(BPF_JMP | (test) | BPF_K, value, 0, 1), RETURN(action)

int main(int argc, char **argv)
{
    REQUIRE(argc > 2);

    const unsigned allow = SECCOMP_RET_ALLOW, refuse = SECCOMP_RET_ERRNO | EPERM;
    const int perf = strcmp(argv[1], "ptrace") != 0;
    const int all = strcmp(argv[1], "all") == 0;
    const int ptrace = !perf || all || strcmp(argv[1], "both") == 0;
    const int userfaultfd = strcmp(argv[1], "userfaultfd") == 0;
    const int strange = strcmp(argv[1], "strange") == 0;
    struct sock_filter rules[] = {
        LOAD(nr),
        RETURN_IF(BPF_JGT, 1000, strange ? SECCOMP_RET_KILL_PROCESS : refuse),
        LOAD(arch),
        RETURN_IF(BPF_JEQ, AUDIT_ARCH_I386, allow),
        LOAD(nr),
        RETURN_IF(BPF_JEQ, SYS_perf_event_open, perf ? refuse : allow),
        RETURN_IF(BPF_JEQ, SYS_userfaultfd, userfaultfd ? refuse : allow),
        RETURN_IF(BPF_JEQ, SYS_ptrace, ptrace ? refuse : allow),
        RETURN_IF(BPF_JEQ, SYS_process_vm_readv, all ? SECCOMP_RET_KILL_PROCESS : allow),
        RETURN(allow),
    };
    const struct sock_fprog filter = { sizeof rules / sizeof *rules, rules };

    REQUIRE(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0);
    REQUIRE(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter) == 0);
    execvp(argv[2], argv + 2);
    return 127;
}
