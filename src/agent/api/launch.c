#include "agent/api/launch.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/auxv.h>
#include <sys/prctl.h>

#include "agent/api/program.h"
#include "agent/api/reason.h"
#include "agent/api/spawn.h"
#include "agent/api/variant.h"
#include "agent/core/thread.h"
#include "agent/os/timed_wait.h"
#include "agent/transport/socket.h"

enum { START_SECONDS = 20 };

static ControlMessage greeting; /* guarded by the link's lock */

static int cannot_run(const char *program, int code, PlugprofError *error)
{
    return reason_set(error, code, "cannot run the recorder, %s: %s. %s", program, strerror(code),
                      code == ENOENT ? "Keep plugprof's bin and lib folders together, or name the "
                                       "program in " PROGRAM_VARIABLE
                                     : "Check this process's limits and its sandbox");
}

static int await_greeting(int connection, const char *program, PlugprofError *error)
{
    int code;

    timed_wait_limit_socket(connection);

    long size;
    /* Under Yama, a process may be traced only by its ancestors and by the one that it names. */
    while ((size = timed_socket_call(START_SECONDS, SYS_read, connection, &greeting,
                                     sizeof greeting)) == sizeof greeting &&
           greeting.code == SERVE_WANTS_TO_TRACE) {
        system_call(SYS_prctl, PR_SET_PTRACER, (long)greeting.values[0], 0L, 0L, 0L);
        system_call(SYS_sendto, connection, "", 1, MSG_NOSIGNAL, NULL, 0);
    }
    if (size == sizeof code) {
        memcpy(&code, &greeting, sizeof code);
        return cannot_run(program, code, error);
    }
    if (size != sizeof greeting || greeting.version != WIRE_VERSION)
        return reason_set(error, EPROTO,
                          "the recorder, %s, did not answer. Check that it runs, and is of "
                          "version " PLUGPROF_VERSION " like the library",
                          program);
    greeting.text[CONTROL_MAX_TEXT - 1] = greeting.text[CONTROL_MAX_TEXT] = 0;
    return greeting.code ? reason_set(error, greeting.code, "%s", greeting.text) : 0;
}

static int start_recorder(const Launch *launch, PlugprofError *error)
{
    const char *program = program_path();
    const char purpose[] = { (char)launch->purpose, 0 };
    char pid[16];
    int ends[2];

    (void)snprintf(pid, sizeof pid, "%d", system_pid());
    if (system_call(SYS_socketpair, AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) != 0)
        return cannot_run(program, errno, error);

    int code = spawn_detached((const char *const[]){ program, SERVE_COMMAND, pid, purpose,
                                                     launch->output ?: "", launch->options ?: "",
                                                     variant_why_no_heap(false) ?: "", NULL },
                              ends[1]);
    system_close(ends[1]);
    code = code ? cannot_run(program, code, error) : await_greeting(ends[0], program, error);
    system_close(ends[0]);
    return code;
}

static void send_away(void)
{
    char socket_name[SOCKET_NAME_SIZE] = "";
    int received;

    memcpy(socket_name, greeting.text, strnlen(greeting.text, sizeof socket_name - 1));
    greeting = (ControlMessage){ .code = CONTROL_LEAVE };
    control_socket_call(socket_name, &greeting, -1, START_SECONDS, &received);
    system_close(received);
    link_leave();
}

static const char *why_not_from_here(void)
{
    /* The recorder would have this process's privileges, and its caller's environment. */
    if (getauxval(AT_SECURE))
        return "a setuid or setgid process cannot start a recorder. Run a copy of the program "
               "without that bit";
    /* /etc/ld.so.preload would have each recorder start the next. */
    if (getenv(SPAWNED_VARIABLE))
        return "a recorder does not record itself";
    if (system_pid_namespace_of_children() == PID_NAMESPACE_OTHER)
        return "a recorder would start in another pid namespace. Start it before unshare(), or in "
               "the child";
    return NULL;
}

int launch_recorder(const Launch *launch, PlugprofError *error)
{
    const char *obstacle = why_not_from_here();

    if (obstacle)
        return reason_set(error, EPERM, "%s", obstacle);

    int code = start_recorder(launch, error);
    if (!code && thread_join(greeting.text))
        return reason_set(error, 0, "%s", greeting.text + strlen(greeting.text) + 1);
    if (!code) {
        send_away();
        code = reason_set(error, ENOMEM,
                          "cannot share memory with the recorder. Check the limits that `ulimit "
                          "-a` shows");
    }
    spawn_clean_up();
    return code;
}
