#include "cli/cli.h"
#include "cli/descriptors.h"
#include "cli/install.h"
#include "cli/preload.h"
#include "cli/record_flags.h"
#include "cli/view/view.h"
#include "gperftools/service.h"
#include "recorder/os/procfs.h"
#include "recorder/session/recorder.h"

static void show_results(const RecordFlags *flags, const char *path)
{
    g_autoptr(GError) error = NULL;

    /* A pipe or a device cannot be read back. */
    if (!g_file_test(path, G_FILE_TEST_IS_REGULAR))
        return;
    if (!flags->quiet)
        view_print_summary(path, flags->pid);
    if (flags->html && !view_write_html(path, &flags->page, flags->html, &error))
        cli_say("%s", error->message);
}

static void warn_of_children(pid_t host)
{
    g_autoptr(GArray) children = procfs_children(host);

    if (children && children->len)
        cli_say("processes that the host has already started are not recorded. If they do its "
                "work, add --children");
}

static int record(const RecordFlags *flags, char **command)
{
    g_autoptr(GError) error = NULL;
    g_autofree char *preload = NULL;
    RecorderOptions options;

    if (!record_flags_resolve(flags, &options, &error) ||
        (!flags->pid && !(preload = preload_entry(AGENT_FILE, &error))))
        return cli_fail(error, EXIT_OUR_FAILURE);

    g_autoptr(Recorder) recorder = recorder_new(&options, PURPOSE_COMMAND, &error);
    if (!recorder || !(flags->pid ? recorder_attach(recorder, flags->pid, true, &error)
                                  : recorder_launch(recorder, command, preload, &error)))
        return cli_fail_to_run(error);
    gperftools_observe(recorder);
    descriptors_release_inherited();
    if (flags->pid && !flags->children)
        warn_of_children(flags->pid);
    if (flags->pid && !options.duration && !flags->quiet)
        cli_say("recording process %d. Ctrl-C finishes the recording", flags->pid);

    const bool written = recorder_run(recorder);
    const int status =
        flags->pid ? (written ? 0 : EXIT_OUR_FAILURE) : recorder_host_status(recorder);
    g_autofree char *path = g_strdup(recorder_path(recorder));

    g_clear_pointer(&recorder, recorder_free);
    show_results(flags, path);
    return status;
}

static int run_record(int argc, char **argv)
{
    g_autoptr(GOptionContext) context = g_option_context_new("[--] COMMAND...");
    static RecordFlags flags;

    record_flags_init(&flags, context);
    g_option_context_set_summary(
        context, "Runs a host, or follows a running one, and records where its plugins' time and\n"
                 "memory go. The host's input, output and exit status are its own.");
    g_option_context_set_description(
        context, "Examples:\n"
                 "  plugprof record -o run.plugprof -- ./host --its-flag\n"
                 "  plugprof record --plugin 'libcodec*' --html codec.html -- ./player film.mkv\n"
                 "  plugprof record -p 1234 -d 10\n"
                 "  plugprof record -p 1234 --inject --children -d 60\n");
    if (!cli_parse(context, &argc, &argv))
        return EXIT_OUR_FAILURE;
    if (!argc == !flags.pid) {
        cli_say("name a command to run, or a process with -p, and not both. For example: plugprof "
                "record -- ./host");
        return EXIT_OUR_FAILURE;
    }
    return record(&flags, argv);
}

const Command record_command = { "record", "Run a host and record its CPU time and heap",
                                 run_record };
