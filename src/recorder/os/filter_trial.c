#include "recorder/os/filter_trial.h"

#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "recorder/os/procfs.h"

/* The sampler may be the one to reap the child, so that reports through memory. */
bool filter_trial_passes(bool (*trial)(void))
{
    if (procfs_status_number(getpid(), "Seccomp") <= 0)
        return true;

    volatile bool *result =
        mmap(NULL, sizeof *result, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (result == MAP_FAILED)
        return false;

    const pid_t child = fork();
    if (child == 0) {
        prctl(PR_SET_DUMPABLE, 0);
        *result = trial();
        _exit(0);
    }
    if (child > 0)
        TEMP_FAILURE_RETRY(waitpid(child, NULL, 0));

    const bool has_passed = *result;
    munmap((void *)result, sizeof *result);
    return has_passed;
}

bool filter_trial_covers(pid_t tid)
{
    if (procfs_status_number(tid, "Seccomp") <= 0)
        return true;

    const long filters = procfs_status_number(tid, "Seccomp_filters");
    return filters > 0 && filters == procfs_status_number(getpid(), "Seccomp_filters");
}
