/* refusing HOW: spends 100 ms in before(), makes timers unsafe, and spends 100 ms in after().
 *
 * "filter" installs a seccomp filter that kills for process_vm_readv, and "exec" then runs itself
 * again. "lenient" installs one that allows all that a timer needs. "signal" gives signal 33 its
 * default action, which is to kill. */
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <stddef.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

#include "specimen.h"

FRAME static void before(void)
{
    SPIN_MS(100);
}

FRAME static void after(void)
{
    SPIN_MS(100);
}

static void kill_for(unsigned call)
{
    struct sock_filter rules[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, call, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };

    REQUIRE(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0);
    REQUIRE(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){ 4, rules }) == 0);
}

int main(int argc, char **argv)
{
    const uint64_t default_action[8] = { 0 };

    if (argc == 2)
        before();
    if (argc == 2 && strcmp(argv[1], "signal") == 0)
        REQUIRE(syscall(SYS_rt_sigaction, 33, default_action, NULL, 8) == 0);
    else if (argc == 2)
        kill_for(strcmp(argv[1], "lenient") == 0 ? SYS_reboot : SYS_process_vm_readv);
    if (argc == 2 && strcmp(argv[1], "exec") == 0)
        execl(argv[0], argv[0], NULL);
    after();
    return 0;
}
