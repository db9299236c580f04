#include "symbols/tool.h"

#include <errno.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

/* The first answer about a very large PDB can take a minute. */
enum { PATIENCE_SECONDS = 120 };

struct Tool {
    pid_t pid;
    FILE *output; /* on a socket, which can be written without the risk of SIGPIPE */
    bool has_failed;
};

G_LOCK_DEFINE_STATIC(running);
static GSList *running; /* their pids */

static GStrv tool_environment(void)
{
    /* It is to ask no server, and to answer in the form that was asked for. */
    static const char *const unset[] = { "DEBUGINFOD_URLS", "LLVM_SYMBOLIZER_OPTS", "LD_PRELOAD" };
    GStrv environment = g_get_environ();

    for (size_t i = 0; i < G_N_ELEMENTS(unset); i++)
        environment = g_environ_unsetenv(environment, unset[i]);
    return environment;
}

/* GLib would have to fork for this. With a session of its own, the tool outlives a Ctrl-C, after
 * which names are still looked up. Returns its pid, or 0. */
static pid_t spawn(const char *const *argv, int socket, const int *kept, unsigned count)
{
    g_auto(GStrv) environment = tool_environment();
    posix_spawn_file_actions_t actions;
    posix_spawnattr_t attributes;
    pid_t pid;

    posix_spawn_file_actions_init(&actions);
    for (unsigned i = 0; i < count; i++)
        posix_spawn_file_actions_adddup2(&actions, kept[i], kept[i]);
    for (int standard = STDIN_FILENO; standard <= STDERR_FILENO; standard++)
        posix_spawn_file_actions_adddup2(&actions, socket, standard);
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSID);

    const int error =
        posix_spawnp(&pid, argv[0], &actions, &attributes, (char **)argv, environment);
    posix_spawnattr_destroy(&attributes);
    posix_spawn_file_actions_destroy(&actions);
    return error ? 0 : pid;
}

Tool *tool_start(const char *const *argv, const int *kept, unsigned count)
{
    const struct timeval patience = { .tv_sec = PATIENCE_SECONDS };
    int ends[2];

    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0)
        return NULL;
    setsockopt(ends[0], SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof patience);

    Tool *tool = g_new(Tool, 1);
    *tool = (Tool){ spawn(argv, ends[1], kept, count), fdopen(ends[0], "r") };
    close(ends[1]);
    if (!tool->pid) {
        (void)fclose(tool->output);
        g_free(tool);
        return NULL;
    }
    G_LOCK(running);
    running = g_slist_prepend(running, GINT_TO_POINTER(tool->pid));
    G_UNLOCK(running);
    return tool;
}

void tool_free(Tool *tool)
{
    (void)fclose(tool->output);
    /* Another thread waits for any child, and may have reaped this one long ago. */
    if (!tool->has_failed)
        TEMP_FAILURE_RETRY(waitpid(tool->pid, NULL, 0));
    G_LOCK(running);
    running = g_slist_remove(running, GINT_TO_POINTER(tool->pid));
    G_UNLOCK(running);
    g_free(tool);
}

void tool_write(Tool *tool, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    g_autofree char *text = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    TEMP_FAILURE_RETRY(send(fileno(tool->output), text, strlen(text), MSG_NOSIGNAL));
}

char *tool_read_line(Tool *tool)
{
    g_autoptr(GString) line = g_string_new("");

    while (!tool->has_failed) {
        const int next = getc(tool->output);

        if (next == '\n')
            return g_string_free(g_steal_pointer(&line), FALSE);
        if (next != EOF) {
            g_string_append_c(line, (char)next);
            continue;
        }
        tool->has_failed = feof(tool->output) || errno != EINTR;
        /* It still has the socket open, so the pid is still its own. */
        if (!feof(tool->output) && errno == EAGAIN)
            kill(tool->pid, SIGKILL);
        clearerr(tool->output);
    }
    return NULL;
}

bool is_tool(pid_t pid)
{
    G_LOCK(running);
    const bool found = g_slist_find(running, GINT_TO_POINTER(pid));
    G_UNLOCK(running);
    return found;
}
