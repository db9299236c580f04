#include "recorder/session/launch.h"

#include <errno.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

static _Noreturn void wait_and_exec(int socket, char **argv, char **environment)
{
    char go;

    if (TEMP_FAILURE_RETRY(read(socket, &go, 1)) == 1) {
        execvpe(argv[0], argv, environment);

        const int cause = errno;
        send(socket, &cause, sizeof cause, MSG_NOSIGNAL);
    }
    _exit(127);
}

bool launch_prepare(Launch *launch, char **argv, char **environment, GError **error)
{
    int ends[2];
    const bool connected = socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) == 0;

    *launch = (Launch){ connected ? fork() : -1, connected ? ends[0] : -1, argv[0] };
    if (launch->pid == 0) {
        close(ends[0]);
        wait_and_exec(ends[1], argv, environment);
    }
    if (launch->pid < 0)
        g_set_error(error, G_FILE_ERROR, G_FILE_ERROR_FAILED,
                    "cannot start a process: %s. Check the limits that `ulimit -a` shows",
                    g_strerror(errno));
    if (connected)
        close(ends[1]);
    return launch->pid > 0;
}

void launch_abandon(Launch *launch)
{
    if (launch->socket >= 0)
        close(launch->socket);
    launch->socket = -1;
}

static void explain(const char *command, int cause, GError **error)
{
    g_autofree char *path = g_find_program_in_path(command);
    const bool is_here = !strchr(command, '/') && access(command, X_OK) == 0;

    if (cause == ENOENT && path)
        g_set_error(error, G_SPAWN_ERROR, G_SPAWN_ERROR_NOEXEC,
                    "cannot run %s: its interpreter or loader is missing. Check its #! line, or "
                    "install the libc for its word size",
                    command);
    else if (cause == ENOENT || cause == ENOTDIR)
        g_set_error(error, G_SPAWN_ERROR, G_SPAWN_ERROR_NOENT, "%s: command not found. %s", command,
                    is_here ? "Put ./ in front of it"
                            : "Check its name and PATH, or give its path");
    else
        g_set_error(error, G_SPAWN_ERROR, G_SPAWN_ERROR_NOEXEC,
                    "cannot run %s: %s. Name an executable file (chmod +x makes it one); a plugin "
                    "needs its host, or `plugprof cycle`",
                    command, g_strerror(cause));
}

bool launch_release(Launch *launch, GError **error)
{
    int cause = 0;

    /* A successful exec closes the child's end with nothing sent. */
    send(launch->socket, "", 1, MSG_NOSIGNAL);
    const bool failed = TEMP_FAILURE_RETRY(read(launch->socket, &cause, sizeof cause)) > 0;
    launch_abandon(launch);
    if (failed)
        explain(launch->command, cause, error);
    return !failed;
}
