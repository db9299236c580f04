#include "recorder/features/probes/permission.h"

#include <sys/mman.h>
#include <unistd.h>

#include "arch/native.h"
#include "arch/probe.h"
#include "recorder/os/filter_trial.h"
#include "recorder/os/procfs.h"

static bool own_filter_spares_us;

static bool write_code(void)
{
    void *page = mmap(NULL, PAGE_BYTES, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

    mprotect(page, PAGE_BYTES, PROT_READ | PROT_EXEC);
    mprotect(page, PAGE_BYTES, PROT_READ | PROT_WRITE | PROT_EXEC);
    return true;
}

void permission_init(void)
{
    own_filter_spares_us = filter_trial_passes(write_code);
}

static bool filter_may_kill(pid_t tid)
{
    return procfs_status_number(tid, "Seccomp") > 0 &&
           !(own_filter_spares_us && filter_trial_covers(tid) &&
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
