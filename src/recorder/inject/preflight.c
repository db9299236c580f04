#include "recorder/inject/preflight.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/ptrace.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "arch/call_names.h"
#include "arch/probe.h"
#include "recorder/os/clocksource.h"
#include "wire/seccomp_filter.h"

static bool has_the_same(pid_t pid, const char *name, char *(*read_file)(pid_t, const char *))
{
    g_autofree char *ours = read_file(getpid(), name);
    g_autofree char *theirs = read_file(pid, name);

    return g_strcmp0(ours, theirs) == 0;
}

static char *read_whole(pid_t pid, const char *name)
{
    return procfs_read(pid, name, NULL);
}

static GArray *groups_of(const char *status)
{
    GArray *groups = g_array_new(false, false, sizeof(gid_t));
    char *next = strstr(status, "\nGroups:");

    for (next = next ? next + strlen("\nGroups:") : "";
         g_ascii_isdigit(*(next += strspn(next, " \t")));)
        g_array_append_vals(groups, &(gid_t){ (gid_t)strtoul(next, &next, 10) }, 1);
    return groups;
}

/* In a child that takes on the host's root folder and user. Only root can differ from the host. */
static bool host_can_read(pid_t pid, const char *status, const char *root, const char *library)
{
    g_autoptr(GArray) groups = groups_of(status);
    const long user = procfs_status_number(pid, "Uid"), group = procfs_status_number(pid, "Gid");
    int ending = -1;

    if (geteuid() != 0)
        return true;

    const pid_t child = fork();
    if (child == 0) {
        (void)!chroot(root); /* a container may forbid it, and then has no other root */
        syscall(SYS_setgroups, groups->len, groups->data);
        syscall(SYS_setresgid, group, group, group);
        syscall(SYS_setresuid, user, user, user);
        _exit(open(library, O_RDONLY) < 0);
    }
    TEMP_FAILURE_RETRY(waitpid(child, &ending, 0));
    return ending == 0;
}

static bool check_library(pid_t pid, const char *status, const char *library, GError **error)
{
    g_autofree char *root = g_strdup_printf("/proc/%d/root", pid);
    g_autofree char *as_seen = g_strconcat(root, library, NULL);
    g_autoptr(GMappedFile) ours = g_mapped_file_new(library, false, NULL);
    g_autoptr(GMappedFile) theirs = g_mapped_file_new(as_seen, false, NULL);
    struct statvfs mount;

    if (!ours || !theirs || g_mapped_file_get_length(ours) != g_mapped_file_get_length(theirs) ||
        memcmp(g_mapped_file_get_contents(ours), g_mapped_file_get_contents(theirs),
               g_mapped_file_get_length(ours)) != 0)
        return INJECT_ERROR(error,
                            "process %d has other mounts or another root folder, and does not see "
                            "%s. Copy that file to %s",
                            pid, library, as_seen);
    if (statvfs(as_seen, &mount) == 0 && mount.f_flag & ST_NOEXEC)
        return INJECT_ERROR(error,
                            "%s is on a file system that is mounted noexec for process %d. Install "
                            "plugprof elsewhere",
                            library, pid);
    return host_can_read(pid, status, root, library) ||
           INJECT_ERROR(error,
                        "the user of process %d cannot read %s. Make it and the folders above it "
                        "readable to all",
                        pid, library);
}

bool preflight_process(pid_t pid, const char *library, GError **error)
{
    g_autofree char *status = procfs_read(pid, "status", NULL);

    if (!status)
        return INJECT_ERROR(error, "process %d has ended", pid);
    if (!has_the_same(pid, "ns/net", procfs_read_link))
        return INJECT_ERROR(error,
                            "process %d is in another network namespace, where its agent could not "
                            "reach the recorder. Run plugprof under `nsenter --net --target %d`",
                            pid, pid);
    if (probe_status_has_shadow_stack(status))
        return INJECT_ERROR(error,
                            "process %d uses a shadow stack, which forbids an injected call. Start "
                            "it under plugprof",
                            pid);
    return !library || check_library(pid, status, library, error);
}

/* What the loader and the agent call, with the arguments that filters commonly look at. */
static const struct {
    CallName name;
    uint64_t arguments[3];
} needed_calls[] = {
    { CALL_openat, { AT_FDCWD, 0, O_RDONLY | O_CLOEXEC } },
    { CALL_mmap, { 0, 0, PROT_READ | PROT_EXEC } },
    { CALL_mmap, { 0, 0, PROT_READ | PROT_WRITE } },
    { CALL_mprotect, { 0, 0, PROT_READ | PROT_WRITE } },
    { CALL_madvise, { 0, 0, MADV_WIPEONFORK } },
    { CALL_socket, { AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC } },
    /* clang-format off */
    { CALL_read }, { CALL_pread64 }, { CALL_close }, { CALL_fstat }, { CALL_newfstatat }, { CALL_munmap },
    { CALL_mremap }, { CALL_brk }, { CALL_connect }, { CALL_sendmsg }, { CALL_recvmsg },
    { CALL_setsockopt }, { CALL_getsockopt }, { CALL_futex }, { CALL_nanosleep }, { CALL_getpid },
    { CALL_getppid }, { CALL_gettid }, { CALL_geteuid }, { CALL_tgkill }, { CALL_restart_syscall },
    { CALL_rt_sigprocmask }, { CALL_rt_sigreturn }, { CALL_clock_gettime, { CLOCK_MONOTONIC } },
    { CALL_rt_sigaction },
    /* clang-format on */
};

static bool check_filter(const struct sock_filter *code, size_t length, const Arch *arch,
                         GError **error)
{
#define CALL_TEXT(name) #name,
    static const char *const names[] = { FOR_EACH_CALL_NAME(CALL_TEXT) };

    for (size_t i = 0; i < G_N_ELEMENTS(needed_calls); i++) {
        struct seccomp_data call = { arch->call_numbers[needed_calls[i].name], arch->audit };

        memcpy(call.args, needed_calls[i].arguments, sizeof needed_calls[i].arguments);

        const uint32_t action = seccomp_run(code, length, &call) & SECCOMP_RET_ACTION_FULL;
        if (action != SECCOMP_RET_ALLOW && action != SECCOMP_RET_LOG &&
            (needed_calls[i].name != CALL_clock_gettime || clocksource_needs_system_call()))
            return INJECT_ERROR(error,
                                "the host's seccomp filter forbids %s, which the agent needs. "
                                "Start the host under plugprof, or without that filter",
                                names[needed_calls[i].name]);
    }
    return true;
}

/* A container gives all its processes one filter, under which we make the same calls ourselves. */
static bool shares_our_filters(pid_t tid)
{
    const long filters = procfs_status_number(tid, "Seccomp_filters");

    return filters > 0 && filters == procfs_status_number(getpid(), "Seccomp_filters") &&
           has_the_same(tid, "cgroup", read_whole);
}

bool preflight_seccomp(pid_t tid, const Arch *arch, GError **error)
{
    static struct sock_filter code[BPF_MAXINSNS];
    long index = 0;

    if (procfs_status_number(tid, "Seccomp") <= 0)
        return true;
    for (long length; (length = ptrace(PTRACE_SECCOMP_GET_FILTER, tid, index, code)) > 0; index++)
        if (!check_filter(code, (size_t)length, arch, error))
            return false;
    return index || shares_our_filters(tid) ||
           INJECT_ERROR(
               error,
               "the host has a seccomp filter that might kill it for loading the agent, and only "
               "root can read that filter. Run plugprof as root, outside any container");
}
