#include "recorder/sources/perf/privilege.h"

#include <unistd.h>

static bool is_exiting(pid_t pid)
{
    enum { FLAGS_FIELD = 9, KERNEL_PF_EXITING = 4 };
    const int64_t flags = procfs_stat_number(pid, FLAGS_FIELD);

    return flags < 0 || flags & KERNEL_PF_EXITING;
}

/* The files of a process that is not dumpable belong to root; to root itself, its ids tell. */
static bool is_protected(pid_t pid)
{
    g_autofree char *path = g_strdup_printf("/proc/%d/mem", pid);

    if (geteuid() != 0)
        return access(path, R_OK) != 0;

    g_autofree char *status = procfs_read(pid, "status", NULL);
    return status && g_regex_match_simple("^[UG]id:\\t(\\d+)\\t(?!\\1\\t)", status,
                                          G_REGEX_MULTILINE | G_REGEX_RAW, 0);
}

bool is_privileged_exec(const Event *event)
{
    /* Asked twice, since a process that has exited meanwhile looks protected too. */
    return event->type == EVENT_THREAD_ENDED && event->at.tid == event->at.pid &&
           !is_exiting(event->at.pid) && is_protected(event->at.pid) && !is_exiting(event->at.pid);
}
