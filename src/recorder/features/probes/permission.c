#include "recorder/features/probes/permission.h"

#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "arch/native.h"
#include "arch/probe.h"
#include "recorder/os/procfs.h"

static bool own_filter_spares_us;

/* In a child, since a filter may answer with a signal. The sampler may be the one to reap that
 * child, so it reports through memory. */
void permission_init(void)
{
    if (procfs_status_number(getpid(), "Seccomp") <= 0)
        return;

    volatile bool *survived =
        mmap(NULL, PAGE_BYTES, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (survived == MAP_FAILED)
        return;

    const pid_t child = fork();
    if (child == 0) {
        void *page = mmap(NULL, PAGE_BYTES, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

        prctl(PR_SET_DUMPABLE, 0);
        mprotect(page, PAGE_BYTES, PROT_READ | PROT_EXEC);
        mprotect(page, PAGE_BYTES, PROT_READ | PROT_WRITE | PROT_EXEC);
        *survived = true;
        _exit(0);
    }
    if (child > 0)
        TEMP_FAILURE_RETRY(waitpid(child, NULL, 0));
    own_filter_spares_us = *survived;
    munmap((void *)survived, PAGE_BYTES);
}

/* A filter cannot be read without privileges. One that we have too, as in a container, can be tried
 * out; any other may kill. */
static bool filter_may_kill(pid_t tid)
{
    const long filters = procfs_status_number(tid, "Seccomp_filters");

    return procfs_status_number(tid, "Seccomp") > 0 &&
           !(own_filter_spares_us && filters > 0 &&
             filters == procfs_status_number(getpid(), "Seccomp_filters") &&
             procfs_descends_from(tid, getpid()));
}

const char *permission_check(pid_t tid)
{
    g_autofree char *status = procfs_read(tid, "status", NULL);

    if (!status)
        return "the host's entry in /proc cannot be read";
    if (filter_may_kill(tid))
        return "the host's seccomp filter may forbid writing code";
    return probe_status_has_shadow_stack(status) ? "the host uses a shadow stack" : NULL;
}
