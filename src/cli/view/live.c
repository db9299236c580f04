#include "cli/view/live.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#define SECOND UINT64_C(1000000000)
enum { POLL_MICROSECONDS = 20000, SIGNAL_STATUS = 128 };

static void live_free(Live *live)
{
    if (live->path)
        (void)unlink(live->path);
    if (live->held_output >= 0)
        close(live->held_output);
    if (live->recording >= 0)
        close(live->recording);
    g_clear_pointer(&live->loader, profile_loader_free);
    profile_free(live->profile);
    g_free(live->path);
    g_free(live);
}

static void end_with_parent(void *data)
{
    (void)data;
    prctl(PR_SET_PDEATHSIG, SIGTERM);
}

static bool spawn_recorder(Live *live, const char *const *record_arguments, GError **error)
{
    g_autoptr(GStrvBuilder) words = g_strv_builder_new();
    g_autofree char *program = g_file_read_link("/proc/self/exe", error);
    if (!program)
        return false;

    g_strv_builder_add(words, program);
    g_strv_builder_add(words, "record");
    g_strv_builder_add(words, "--quiet");
    g_strv_builder_add(words, "--output");
    g_strv_builder_add(words, live->path);
    for (; *record_arguments; record_arguments++)
        g_strv_builder_add(words, *record_arguments);

    g_auto(GStrv) command = g_strv_builder_end(words);
    const GSpawnFlags flags = G_SPAWN_DO_NOT_REAP_CHILD | G_SPAWN_LEAVE_DESCRIPTORS_OPEN |
                              (isatty(STDIN_FILENO) ? 0 : G_SPAWN_CHILD_INHERITS_STDIN);
    return g_spawn_async_with_fds(NULL, command, NULL, flags, end_with_parent, NULL,
                                  &live->recorder, -1,
                                  isatty(STDOUT_FILENO) ? live->held_output : -1,
                                  isatty(STDERR_FILENO) ? live->held_output : -1, error);
}

static int open_temporary(char **path, GError **error)
{
    const int fd = g_file_open_tmp("plugprof-top-XXXXXX", path, error);

    if (fd >= 0)
        (void)fcntl(fd, F_SETFD, FD_CLOEXEC);
    return fd;
}

Live *live_start(const char *const *record_arguments, GError **error)
{
    g_autofree char *holder = NULL;
    Live *live = g_new(Live, 1);

    *live = (Live){ .profile = profile_new(),
                    .window = SECOND,
                    .recording = -1,
                    .held_output = open_temporary(&holder, error) };
    if (live->held_output >= 0) {
        (void)unlink(holder);
        live->recording = open_temporary(&live->path, error);
    }
    if (live->recording >= 0 && spawn_recorder(live, record_arguments, error))
        return live;
    live_free(live);
    return NULL;
}

static void reap(Live *live, int options)
{
    int status = 0;
    pid_t reaped = 0;

    while (!live->has_ended && (reaped = waitpid(live->recorder, &status, options)) < 0 &&
           errno == EINTR)
        continue;
    if (reaped) {
        live->has_ended = true;
        live->status = WIFSIGNALED(status) ? SIGNAL_STATUS + WTERMSIG(status) : WEXITSTATUS(status);
    }
}

bool live_await(Live *live)
{
    for (;; g_usleep(POLL_MICROSECONDS)) {
        reap(live, WNOHANG);
        live->loader = profile_loader_open(live->profile, live->path, NULL);
        if (live->loader || live->has_ended)
            break;
    }
    /* Without a name it cannot be left behind. */
    (void)unlink(live->path);
    g_clear_pointer(&live->path, g_free);
    while (live->loader && profile_loader_step(live->loader))
        continue;
    return live->loader;
}

/* An idle host writes no slices, so the time before a burst counts up to a second. */
static uint64_t measure_window(const Live *live)
{
    const Profile *profile = live->profile;
    const uint64_t end = profile_run(profile, 0)->end;

    if (profile->slices->len == 1)
        return SECOND;

    const uint64_t busy = end - profile_slice(profile, 1)->record.start;
    return MAX(MAX(busy, MIN(SECOND, end - live->window_start)), 1);
}

void live_advance(Live *live)
{
    reap(live, WNOHANG);
    if (!live->has_ended) {
        profile_forget_history(live->profile);
        live->window_start = profile_run(live->profile, 0)->end;
    }
    while (profile_loader_step(live->loader))
        continue;
    /* What has been read gives its room back, where the file system allows that. */
    (void)fallocate(live->recording, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, 0,
                    (off_t)profile_loader_offset(live->loader));
    live->window = measure_window(live);
}

int live_finish(Live *live)
{
    char piece[BUFSIZ];
    ssize_t size = 0;

    if (!live->has_ended)
        kill(live->recorder, SIGTERM);
    reap(live, 0);
    for (off_t at = 0; (size = pread(live->held_output, piece, sizeof piece, at)) > 0; at += size)
        (void)fwrite(piece, 1, (size_t)size, stderr);

    const int status = live->status;
    live_free(live);
    return status;
}
