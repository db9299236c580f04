#include "recorder/sources/sampler/exit_watcher.h"

#include <string.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <sys/utsname.h>
#include <sys/wait.h>
#include <unistd.h>

#define CHECK_INTERVAL (5 * MILLISECOND)

/* From <linux/pidfd.h> of Linux 6.15. */
typedef struct {
    uint64_t mask, cgroup;
    uint32_t ids[11];
    int32_t status;
} PidfdInfo;
#define GET_PIDFD_INFO _IOWR(0xff, 11, PidfdInfo)
enum { INFO_HAS_STATUS = 1 << 3, REMEMBERED_DEATHS = 256 };

struct ExitWatcher {
    DeathHandler *on_death;
    void *data;
    GHashTable *living; /* pid to pidfd */
    GHashTable *dying;  /* the same, once the main thread has ended */
    /* The last pids that were told as reaped; a second word follows within moments. */
    pid_t reaped[REMEMBERED_DEATHS];
    unsigned deaths;
    Timestamp next_check;
    pid_t latest_child; /* the last process to end that is not ours to wait for */
    pid_t host;
};

static void close_pidfd(void *pidfd)
{
    close(GPOINTER_TO_INT(pidfd));
}

static pid_t *find_reaped(ExitWatcher *watcher, pid_t pid)
{
    for (size_t i = 0; i < REMEMBERED_DEATHS; i++)
        if (watcher->reaped[i] == pid)
            return &watcher->reaped[i];
    return NULL;
}

static void watch(ExitWatcher *watcher, pid_t pid)
{
    const int pidfd = (int)syscall(SYS_pidfd_open, pid, 0);
    pid_t *earlier = find_reaped(watcher, pid);

    if (earlier)
        *earlier = 0;
    if (pidfd >= 0)
        g_hash_table_insert(watcher->living, GINT_TO_POINTER(pid), GINT_TO_POINTER(pidfd));
}

ExitWatcher *exit_watcher_new(const SamplerOptions *options, DeathHandler *on_death, void *data)
{
    ExitWatcher *watcher = g_new(ExitWatcher, 1);

    *watcher = (ExitWatcher){ on_death, data, g_hash_table_new_full(NULL, NULL, NULL, close_pidfd),
                              g_hash_table_new_full(NULL, NULL, NULL, close_pidfd) };
    watcher->host = options->pid;
    if (!options->launched)
        watch(watcher, options->pid);
    return watcher;
}

void exit_watcher_free(ExitWatcher *watcher)
{
    g_hash_table_unref(watcher->living);
    g_hash_table_unref(watcher->dying);
    g_free(watcher);
}

static void move(GHashTable *from, GHashTable *to, void *pid)
{
    void *pidfd;

    if (g_hash_table_steal_extended(from, pid, NULL, &pidfd))
        g_hash_table_insert(to, pid, pidfd);
}

static bool kernel_keeps_statuses(void)
{
    struct utsname system;

    return uname(&system) == 0 && strverscmp(system.release, "6.15") >= 0;
}

static void infer_crash(ExitWatcher *watcher, int parents_status)
{
    enum { SHELL_SIGNAL_BASE = 128 };
    const int signal =
        WIFEXITED(parents_status) ? WEXITSTATUS(parents_status) - SHELL_SIGNAL_BASE : 0;

    if ((signal == SIGSEGV || signal == SIGBUS || signal == SIGABRT || signal == SIGILL ||
         signal == SIGFPE) &&
        watcher->latest_child && !find_reaped(watcher, watcher->latest_child) &&
        !kernel_keeps_statuses())
        watcher->on_death(watcher->data, watcher->latest_child, W_EXITCODE(0, signal));
}

bool exit_watcher_note(ExitWatcher *watcher, const Event *event)
{
    void *pid = GINT_TO_POINTER(event->at.pid);

    switch (event->type) {
    case EVENT_STARTED:
        if (event->at.tid == event->at.pid)
            watch(watcher, event->at.pid);
        return true;
    case EVENT_THREAD_ENDED:
        if (event->at.tid == event->at.pid)
            move(watcher->living, watcher->dying, pid);
        if (event->at.tid == event->at.pid && event->at.pid != watcher->host)
            watcher->latest_child = event->at.pid;
        return true;
    case EVENT_EXECUTED:
        move(watcher->dying, watcher->living, pid);
        return true;
    case EVENT_CRASHED:
        return !find_reaped(watcher, event->at.pid);
    case EVENT_REAPED:
        g_hash_table_remove(watcher->living, pid);
        g_hash_table_remove(watcher->dying, pid);
        if (find_reaped(watcher, event->at.pid))
            return false;
        watcher->reaped[watcher->deaths++ % REMEMBERED_DEATHS] = event->at.pid;
        if (event->at.pid == watcher->host)
            infer_crash(watcher, event->status);
        return true;
    default:
        return true;
    }
}

/* True if there is no more to ask. */
static gboolean ask_after(void *pid, void *pidfd, void *data)
{
    ExitWatcher *watcher = data;
    PidfdInfo info = { .mask = INFO_HAS_STATUS };

    if (ioctl(GPOINTER_TO_INT(pidfd), GET_PIDFD_INFO, &info) != 0)
        return true;
    if (!(info.mask & INFO_HAS_STATUS))
        return false;
    watcher->on_death(watcher->data, GPOINTER_TO_INT(pid), info.status);
    return true;
}

void exit_watcher_check(ExitWatcher *watcher, Timestamp now)
{
    if (now < watcher->next_check || !g_hash_table_size(watcher->dying))
        return;
    watcher->next_check = now + CHECK_INTERVAL;
    g_hash_table_foreach_remove(watcher->dying, ask_after, watcher);
}
