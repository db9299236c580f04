/* The recorder that an agent starts: see wire/control.h. It has no terminal and no standard error,
 * so all that it has to say goes back to the agent. */
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/syscall.h>

#include "cli/cli.h"
#include "cli/record_flags.h"
#include "cli/view/view.h"
#include "gperftools/service.h"

typedef struct {
    pid_t host;
    Purpose purpose;
    const char *output, *options, *why_no_heap; /* "" for none */
} Order;

typedef struct {
    RecordFlags flags;
    RecorderOptions options;
    Recorder *recorder;
    char *why_no_cpu;
    bool lacks_heap;
} Service;

static char last_words[CONTROL_MAX_TEXT];

static void remember(const char *line)
{
    g_strlcpy(last_words, line, sizeof last_words);
}

static bool parse_options(GOptionContext *context, const char *text, const char *origin,
                          GError **error)
{
    g_autofree char *line = g_strconcat("record ", text ?: "", NULL);
    g_autoptr(GError) fault = NULL;
    g_auto(GStrv) words = NULL;

    if (g_shell_parse_argv(g_strdelimit(line, "\r", ' '), NULL, &words, &fault) &&
        cli_parse_words(context, &words, &fault) && words[1])
        fault =
            g_error_new(G_OPTION_ERROR, G_OPTION_ERROR_FAILED, "'%s' is not an option", words[1]);
    if (fault)
        g_set_error(error, G_OPTION_ERROR, G_OPTION_ERROR_FAILED,
                    "%s: %s. See: plugprof record --help", origin, fault->message);
    return !fault;
}

static void set_output(RecordFlags *flags, const char *output)
{
    if (output && *output) {
        g_free(flags->output);
        flags->output = g_strdup(output);
    }
}

/* GOption would drop what an earlier parse had put into a name or a list, so it gets one text. */
static bool read_flags(const Order *order, RecordFlags *flags, GError **error)
{
    g_autoptr(GOptionContext) context = g_option_context_new(NULL);
    const char *variable = g_getenv(OPTIONS_VARIABLE) ?: "";

    record_flags_init(flags, context);
    g_option_context_set_help_enabled(context, false);
    if (order->purpose == PURPOSE_CHECK) {
        flags->no_cpu = true;
        set_output(flags, "/dev/null");
        return true;
    }
    if (order->purpose == PURPOSE_GPERFTOOLS) {
        const GperftoolsDefaults defaults = gperftools_defaults(order->output);

        flags->output = defaults.output;
        flags->frequency = defaults.frequency;
        flags->wall = defaults.wall;
    }

    g_autofree char *text = g_strjoin(" ", variable, order->options, NULL);
    if (!parse_options(context, text,
                       !*variable        ? "options"
                       : *order->options ? OPTIONS_VARIABLE " or options"
                                         : OPTIONS_VARIABLE,
                       error))
        return false;
    if (order->purpose == PURPOSE_RUN || !flags->output)
        set_output(flags, g_getenv(OUTPUT_VARIABLE));
    if (order->purpose == PURPOSE_WINDOW)
        set_output(flags, order->output);
    return true;
}

static bool settle_options(const Order *order, Service *service, GError **error)
{
    RecordFlags *flags = &service->flags;

    if (!read_flags(order, flags, error) || !record_flags_resolve(flags, &service->options, error))
        return false;
    if (flags->pid) {
        g_set_error_literal(error, G_OPTION_ERROR, G_OPTION_ERROR_FAILED,
                            "a process can start a recorder only for itself; drop -p");
        return false;
    }
    if (*order->why_no_heap && (flags->no_cpu || flags->heap_sample)) {
        g_set_error_literal(error, G_FILE_ERROR, G_FILE_ERROR_NOSYS, order->why_no_heap);
        return false;
    }
    service->lacks_heap = *order->why_no_heap && service->options.heap;
    service->options.heap &= !*order->why_no_heap;
    service->options.paused |= order->purpose != PURPOSE_RUN;
    service->options.say = remember;
    return true;
}

static bool attach(const Order *order, Service *service, GError **error)
{
    service->recorder = recorder_new(&service->options, order->purpose, error);
    if (!service->recorder)
        return false;
    if (recorder_attach(service->recorder, order->host, false, error)) {
        gperftools_observe(service->recorder);
        if (!*last_words)
            return true;
        /* The file could be opened, but not written. */
        g_set_error_literal(error, G_FILE_ERROR, G_FILE_ERROR_IO, last_words);
    }
    g_clear_pointer(&service->recorder, recorder_free);
    return false;
}

static void ask_leave_to_trace(void)
{
    const ControlMessage request = { WIRE_VERSION, SERVE_WANTS_TO_TRACE, { (uint64_t)getpid() } };
    char granted;

    send(SERVE_FD, &request, sizeof request, MSG_NOSIGNAL);
    recv(SERVE_FD, &granted, sizeof granted, 0);
}

/* Where no sampler works there is still the heap. */
static bool attach_for_what_works(const Order *order, Service *service, GError **error)
{
    RecorderOptions *options = &service->options;
    const bool may_go_without =
        options->frequency && options->heap && options->sampler == SAMPLER_AUTO;
    g_autoptr(GError) refusal = NULL;

    if (options->sampler == SAMPLER_PTRACE)
        ask_leave_to_trace();
    if (attach(order, service, &refusal))
        return true;
    if (!may_go_without) {
        g_propagate_error(error, g_steal_pointer(&refusal));
        return false;
    }
    options->frequency = 0;
    options->wall = false;
    service->why_no_cpu = g_strdup_printf("there is no CPU data: %s", refusal->message);
    return attach(order, service, error);
}

static void note_blind_spots(const Order *order, Service *service)
{
    if (service->why_no_cpu)
        recorder_add_blind_spot(service->recorder,
                                &(BlindSpot){ BLIND_NO_SAMPLER, .message = service->why_no_cpu });
    if (service->lacks_heap)
        recorder_add_blind_spot(service->recorder, &(BlindSpot){ BLIND_NO_AGENT_IN_CALLER,
                                                                 .message = order->why_no_heap });
}

static int errno_of(const GError *error)
{
    static const int known[] = { EACCES, EEXIST, EISDIR,  ENAMETOOLONG, ENOENT,
                                 ENOMEM, ENOSPC, ENOTDIR, EPERM,        EROFS };

    if (error->domain != G_FILE_ERROR)
        return EINVAL;
    for (size_t i = 0; i < G_N_ELEMENTS(known); i++)
        if ((int)g_file_error_from_errno(known[i]) == error->code)
            return known[i];
    return error->code == G_FILE_ERROR_NOSYS ? ENOTSUP : EIO;
}

static void greet(const Service *service, const GError *error)
{
    ControlMessage greeting = { WIRE_VERSION, error ? errno_of(error) : 0 };

    if (error)
        g_strlcpy(greeting.text, error->message, sizeof greeting.text);
    else
        g_snprintf(greeting.text, sizeof greeting.text, "%s%c%s",
                   recorder_socket_name(service->recorder), 0, service->why_no_cpu ?: "");
    send(SERVE_FD, &greeting, sizeof greeting, MSG_NOSIGNAL);
    close(SERVE_FD);
}

static void record(Service *service)
{
    const bool written = recorder_run(service->recorder);
    ControlRequest *last = control_take_last_request(recorder_control(service->recorder));
    g_autofree char *path = g_strdup(recorder_path(service->recorder));
    g_autoptr(GError) error = NULL;

    g_clear_pointer(&service->recorder, recorder_free);
    if (written && service->flags.html && g_file_test(path, G_FILE_TEST_IS_REGULAR))
        view_write_html(path, &service->flags.page, service->flags.html, &error);
    if (!last)
        return;
    if (!written || error)
        control_request_set_reply(last, EIO, "%s", error ? error->message : last_words);
    last->message.values[REPLY_IS_LAST] = true;
    control_request_finish(last, (int)syscall(SYS_pidfd_open, getpid(), 0));
}

static int run_serve(int argc, char **argv)
{
    g_autoptr(GError) error = NULL;
    static Service service;
    sigset_t none;

    if (argc != 6 || fcntl(SERVE_FD, F_SETFD, FD_CLOEXEC) != 0) {
        cli_say("the agent starts this command. See: plugprof record --help");
        return EXIT_USAGE;
    }
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);

    const Order order = { (pid_t)strtol(argv[1], NULL, 10), (Purpose)*argv[2], argv[3], argv[4],
                          argv[5] };
    const bool ready =
        settle_options(&order, &service, &error) && attach_for_what_works(&order, &service, &error);

    greet(&service, error);
    if (ready) {
        note_blind_spots(&order, &service);
        record(&service);
    }
    return ready ? 0 : EXIT_OUR_FAILURE;
}

const Command serve_command = { SERVE_COMMAND, NULL, run_serve };
