#include <errno.h>
#include <signal.h>
#include <stdio.h>

#include "cli/cli.h"
#include "recorder/features/api/discovery.h"
#include "wire/control.h"

/* A recorder notices a new process within a tenth of a second. */
enum { LOOKS = 10, LOOK_INTERVAL_US = 30000, ANSWER_SECONDS = 120 };

static const struct {
    const char *word;
    MessageKind kind;
    const char *changed, *unchanged;
} actions[] = {
    { "start", CONTROL_RESUME, "recording to", "already recording to" },
    { "stop", CONTROL_PAUSE, "paused; all so far is in", "already paused; all so far is in" },
    { "dump", CONTROL_DUMP, "all so far is in", "all so far is in" },
};

G_GNUC_PRINTF(2, 3) static bool fail(GError **error, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    g_propagate_error(error,
                      g_error_new_valist(G_FILE_ERROR, G_FILE_ERROR_FAILED, format, arguments));
    va_end(arguments);
    return false;
}

static char *find_socket(pid_t pid, GError **error)
{
    for (int look = 0; look < LOOKS; look++, g_usleep(LOOK_INTERVAL_US)) {
        g_auto(GStrv) sockets = discovery_find(pid, error);

        if (!sockets)
            return NULL;
        if (sockets[0] && !sockets[1])
            return g_strdup(sockets[0]);
        if (sockets[0]) {
            fail(error, "process %d has several recorders. Name one of them, such as %d or %d", pid,
                 discovery_recorder(sockets[0]), discovery_recorder(sockets[1]));
            return NULL;
        }
        if (kill(pid, 0) != 0 && errno == ESRCH) {
            fail(error, "there is no process %d. Name a recorded process, or its recorder", pid);
            return NULL;
        }
    }
    fail(error, "process %d is not being recorded. Start that with: plugprof record -p %d", pid,
         pid);
    return NULL;
}

static bool exchange(int connection, const char *socket_name, ControlMessage *message,
                     GError **error)
{
    const struct timeval patience = { ANSWER_SECONDS };
    struct sockaddr_un address;
    const socklen_t address_size = control_socket_address(socket_name, &address);
    struct ucred peer;
    socklen_t peer_size = sizeof peer;
    ControlPacket packet;

    setsockopt(connection, SOL_SOCKET, SO_SNDTIMEO, &patience, sizeof patience);
    setsockopt(connection, SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof patience);
    if (connect(connection, (struct sockaddr *)&address, address_size) != 0 ||
        getsockopt(connection, SOL_SOCKET, SO_PEERCRED, &peer, &peer_size) != 0)
        return fail(error, "cannot reach the recorder: %s. It may just have ended",
                    g_strerror(errno));
    if (geteuid() != 0 && geteuid() != peer.uid)
        return fail(error, "the recording belongs to user %u. Steer it as that user, or as root",
                    peer.uid);
    if (sendmsg(connection, control_packet_to_send(&packet, message, -1), MSG_NOSIGNAL) < 0 ||
        recv(connection, message, sizeof *message, 0) != sizeof *message)
        return fail(error,
                    "the recorder, process %d, did not answer. It has ended, is stopped, or is of "
                    "another version",
                    peer.pid);
    message->text[CONTROL_MAX_TEXT] = 0;
    return !message->code || fail(error, "%s", message->text);
}

static bool call_recorder(pid_t pid, ControlMessage *message, GError **error)
{
    g_autofree char *socket_name = find_socket(pid, error);

    if (!socket_name)
        return false;

    const int connection = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0);
    if (connection < 0)
        return fail(error, "cannot open a socket: %s", g_strerror(errno));

    const bool answered = exchange(connection, socket_name, message, error);
    close(connection);
    return answered;
}

static int run_control(int argc, char **argv)
{
    g_autoptr(GOptionContext) context = g_option_context_new("PID start|stop|dump");
    g_autoptr(GError) error = NULL;
    gint64 pid;

    g_option_context_set_summary(
        context,
        "Steers a recording from outside, with no signal. PID is a recorded process, or\n"
        "its recorder. start resumes, stop pauses, and dump brings the file up to date so\n"
        "that it can be read while the host runs on.");
    g_option_context_set_description(context, "Examples:\n"
                                              "  plugprof record --paused -- ./host &\n"
                                              "  plugprof control $! start\n"
                                              "  plugprof control $! stop\n");
    if (!cli_parse(context, &argc, &argv))
        return EXIT_USAGE;

    for (size_t i = 0; argc == 2 && i < G_N_ELEMENTS(actions); i++) {
        if (!g_str_equal(argv[1], actions[i].word) ||
            !g_ascii_string_to_signed(argv[0], 10, 1, INT_MAX, &pid, NULL))
            continue;

        ControlMessage message = { .code = actions[i].kind, .values = { (uint64_t)pid } };
        if (!call_recorder((pid_t)pid, &message, &error))
            return cli_fail(error, EXIT_USAGE);
        cli_say("%s %s", message.values[0] ? actions[i].changed : actions[i].unchanged,
                message.text);
        return 0;
    }
    cli_say("name a process id, then start, stop or dump. For example: plugprof control 1234 dump");
    return EXIT_USAGE;
}

const Command control_command = { "control", "Start, stop or dump a recording from outside",
                                  run_control };
