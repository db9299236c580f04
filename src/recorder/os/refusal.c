#include "recorder/os/refusal.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "recorder/os/procfs.h"

#define REFUSE(error, cause, ...) \
    g_set_error(error, G_FILE_ERROR, g_file_error_from_errno(cause), __VA_ARGS__)

long kernel_setting(const char *name)
{
    g_autofree char *path = g_build_filename("/proc/sys/kernel", name, NULL);
    g_autofree char *text = NULL;

    return g_file_get_contents(path, &text, NULL, NULL) ? strtol(text, NULL, 10) : 0;
}

long yama_forbids_children(void)
{
    const long scope = kernel_setting("yama/ptrace_scope");

    return scope > (geteuid() == 0 ? 2 : 1) ? scope : 0;
}

static bool is_filtered(void)
{
    return procfs_status_number(getpid(), "Seccomp") > 0;
}

static bool is_denial(int cause)
{
    return cause == EPERM || cause == EACCES || cause == ENOSYS;
}

void refusal_of_perf(int cause, GError **error)
{
    const long paranoia = kernel_setting("perf_event_paranoid");

    if (cause == ENOMEM)
        REFUSE(error, cause,
               "perf events need more locked memory than is left; raise `ulimit -l`, or run `sudo "
               "sysctl kernel.perf_event_mlock_kb=8192`");
    else if (cause == EMFILE)
        REFUSE(error, cause, "perf events need more descriptors than allowed; raise `ulimit -Hn`");
    else if (cause == EACCES && paranoia > 2)
        REFUSE(error, cause,
               "perf events are denied because kernel.perf_event_paranoid is %ld; allow them with "
               "`sudo sysctl kernel.perf_event_paranoid=2`",
               paranoia);
    else if (is_denial(cause) && is_filtered())
        REFUSE(error, cause,
               "perf events are denied by a seccomp filter; allow perf_event_open in it (for "
               "Docker: `--cap-add PERFMON`)%s",
               paranoia > 2 ? ", and run `sudo sysctl kernel.perf_event_paranoid=2`" : "");
    else if (cause == EPERM || cause == EACCES)
        REFUSE(error, cause,
               "perf events are denied by a security policy; allow them in SELinux or AppArmor, or "
               "run with CAP_PERFMON");
    else
        REFUSE(error, cause,
               "perf events are not available (%s); they need Linux with CONFIG_PERF_EVENTS",
               g_strerror(cause));
}

/* The files of a process that is setuid or not dumpable belong to root. */
static bool is_foreign(pid_t pid)
{
    g_autofree char *path = g_strdup_printf("/proc/%d/mem", pid);
    struct stat file;

    return stat(path, &file) == 0 && file.st_uid != geteuid();
}

void refusal_of_process(pid_t pid, int cause, GError **error)
{
    if (cause == ESRCH)
        REFUSE(error, cause,
               "there is no running process %d; find the host's pid with `ps` or `pgrep`", pid);
    else if (is_denial(cause))
        REFUSE(error, cause,
               "process %d belongs to another user or is protected from inspection; run plugprof "
               "as that user, or as root with CAP_SYS_PTRACE",
               pid);
    else if (cause == EMFILE)
        refusal_of_perf(cause, error);
    else
        REFUSE(error, cause, "cannot watch process %d: %s", pid, g_strerror(cause));
}

void refusal_of_ptrace(pid_t pid, int cause, GError **error)
{
    const long tracer = procfs_status_number(pid, "TracerPid");
    const long scope = kernel_setting("yama/ptrace_scope");
    const bool is_child = procfs_status_number(pid, "PPid") == getpid();

    if (!is_denial(cause) || (!is_child && geteuid() != 0 && is_foreign(pid)))
        refusal_of_process(pid, cause, error);
    else if (tracer > 0)
        REFUSE(error, cause,
               "ptrace is taken: process %ld already traces the host; end that tracer", tracer);
    else if (scope >= 3)
        REFUSE(error, cause,
               "ptrace is denied because kernel.yama.ptrace_scope is 3; only a reboot with a lower "
               "value allows it");
    else if (scope > is_child && geteuid() != 0)
        REFUSE(error, cause,
               "ptrace is denied because kernel.yama.ptrace_scope is %ld; allow it with `sudo "
               "sysctl kernel.yama.ptrace_scope=%d`",
               scope, is_child);
    else if (is_filtered())
        REFUSE(error, cause,
               "ptrace is denied by a seccomp filter; allow ptrace in it (for Docker: `--cap-add "
               "SYS_PTRACE`)");
    else
        REFUSE(
            error, cause,
            "ptrace is denied by a security policy; allow it in SELinux or AppArmor, or run with "
            "CAP_SYS_PTRACE");
}
