#include "recorder/os/clocksource.h"

#include <errno.h>
#include <glib.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <stddef.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <time.h>

#include "arch/native.h"

bool clocksource_is_counter(void)
{
    g_autofree char *source = NULL;

    return g_file_get_contents("/sys/devices/system/clocksource/clocksource0/current_clocksource",
                               &source, NULL, NULL) &&
           g_str_equal(source, ARCH_COUNTER_CLOCKSOURCE "\n");
}

/* The source's name does not tell: kvm-clock can be read either way. The filter ends with this
 * thread. */
static void *read_clock_without_kernel(void *worked)
{
    struct sock_filter code[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_clock_gettime, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EPERM),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    const struct sock_fprog program = { G_N_ELEMENTS(code), code };
    struct timespec now;

    *(bool *)worked = prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 &&
                      prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program) == 0 &&
                      clock_gettime(CLOCK_MONOTONIC, &now) == 0;
    return NULL;
}

bool clocksource_needs_system_call(void)
{
    bool works_without = clocksource_is_counter();

    if (!works_without)
        g_thread_join(g_thread_new("clock", read_clock_without_kernel, &works_without));
    return !works_without;
}
