#include "cli/cli.h"
#include "cli/view/screen.h"

/* Values go to `record` as they were typed, and it checks them. */
typedef struct {
    char *pid, *frequency, *heap_sample, *sampler;
    char **plugins;
    gboolean no_heap, inject, children;
} TopOptions;

static bool parse(TopOptions *options, int *argc, char ***argv)
{
    const GOptionEntry entries[] = {
        { "pid", 'p', 0, G_OPTION_ARG_FILENAME, &options->pid, "Watch this running process",
          "PID" },
        { "inject", 0, 0, G_OPTION_ARG_NONE, &options->inject,
          "With -p: stop a thread briefly to load the agent, for heap data" },
        { "children", 0, 0, G_OPTION_ARG_NONE, &options->children,
          "With -p: also the processes that it has already started" },
        { "plugin", 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &options->plugins,
          "Only stacks through a library whose file name or path matches; repeatable", "GLOB" },
        { "frequency", 'F', 0, G_OPTION_ARG_FILENAME, &options->frequency,
          "CPU samples a second (999)", "HZ" },
        { "no-heap", 0, 0, G_OPTION_ARG_NONE, &options->no_heap, "Watch no allocations" },
        { "heap-sample", 0, 0, G_OPTION_ARG_FILENAME, &options->heap_sample,
          "Estimate the heap from one allocation in so many bytes", "BYTES" },
        { "sampler", 0, 0, G_OPTION_ARG_FILENAME, &options->sampler,
          "How to sample: auto, perf, timer or ptrace", "KIND" },
        { NULL },
    };
    g_autoptr(GOptionContext) context = g_option_context_new("[--] COMMAND...");

    g_option_context_set_strict_posix(context, true);
    g_option_context_set_summary(
        context,
        "Shows CPU, allocation rate and live heap by plugin and by function, each second.\n"
        "Quitting ends a host that top started, and leaves one named by -p running.");
    g_option_context_set_description(
        context, "Keys:\n"
                 "  c, a, b, l    sort by CPU, allocations, bytes or live heap\n"
                 "  t             count functions with their callees\n"
                 "  Up, Down      choose a row\n"
                 "  Enter, Esc    go into a plugin or to a function's callers; "
                 "go back\n"
                 "  q             quit\n\n"
                 "Examples:\n"
                 "  plugprof top -p 1234\n"
                 "  plugprof top -- ./host --its-flag\n");
    cli_add_options(context, entries);
    return cli_parse(context, argc, argv);
}

static void add_option(GStrvBuilder *words, const char *name, const char *value)
{
    if (value) {
        g_autofree char *word = g_strconcat(name, "=", value, NULL);

        g_strv_builder_add(words, word);
    }
}

static GStrv record_arguments(const TopOptions *options, char **command)
{
    g_autoptr(GStrvBuilder) words = g_strv_builder_new();

    add_option(words, "--pid", options->pid);
    add_option(words, "--frequency", options->frequency);
    add_option(words, "--heap-sample", options->heap_sample);
    add_option(words, "--sampler", options->sampler);
    for (char **glob = options->plugins; glob && *glob; glob++)
        add_option(words, "--plugin", *glob);
    if (options->no_heap)
        g_strv_builder_add(words, "--no-heap");
    if (options->inject)
        g_strv_builder_add(words, "--inject");
    if (options->children)
        g_strv_builder_add(words, "--children");
    if (*command)
        g_strv_builder_add(words, "--");
    for (; *command; command++)
        g_strv_builder_add(words, *command);
    return g_strv_builder_end(words);
}

static int run(int argc, char **argv)
{
    static TopOptions options;
    g_autoptr(GError) error = NULL;

    if (!parse(&options, &argc, &argv))
        return EXIT_USAGE;
    if (!options.pid == !argc) {
        cli_say("name a command to run, or a process with -p. See: plugprof top --help");
        return EXIT_USAGE;
    }

    Screen *screen = screen_open(&error);
    if (!screen)
        return cli_fail(error, EXIT_USAGE);

    g_auto(GStrv) arguments = record_arguments(&options, argv);
    Live *live = live_start((const char *const *)arguments, &error);
    const bool has_begun = live && live_await(live);
    if (has_begun)
        screen_run(screen, live, (const char *const *)options.plugins);
    screen_close(screen);
    if (!live)
        return cli_fail(error, EXIT_USAGE);

    const bool has_ended = live->has_ended;
    const int status = live_finish(live);
    if (!has_begun)
        return EXIT_USAGE;
    return has_ended ? status : 0;
}

const Command top_command = { "top", "Watch a host's plugins live, in the terminal", run };
