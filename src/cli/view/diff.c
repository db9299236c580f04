#include <math.h>
#include <string.h>

#include "cli/cli.h"
#include "cli/page_flags.h"
#include "cli/view/builds.h"
#include "cli/view/input.h"
#include "cli/view/output.h"
#include "report/gate.h"
#include "report/json.h"
#include "report/text.h"
#include "report/views.h"

enum { EXIT_GREW = 1, DEFAULT_LIMIT = 15 };

typedef struct {
    InputOptions input;
    PageFlags page;
    char *fail_above, *percentile, *html;
    gboolean json, full_names;
    int limit;
} DiffOptions;

static bool parse(DiffOptions *options, int *argc, char ***argv)
{
    const GOptionEntry entries[] = {
        { "fail-above", 0, 0, G_OPTION_ARG_FILENAME, &options->fail_above,
          "Exit with 1 if the total grew by more than this", "PERCENT" },
        { "percentile", 0, 0, G_OPTION_ARG_STRING, &options->percentile,
          "Judge the timed calls instead: p50, p99, p999 or max", "NAME" },
        { "html", 0, 0, G_OPTION_ARG_FILENAME, &options->html,
          "Also write a page with a differential flame graph", "FILE" },
        { "json", 0, 0, G_OPTION_ARG_NONE, &options->json, "Write JSON instead of text" },
        { "limit", 'n', 0, G_OPTION_ARG_INT, &options->limit, "Rows of each table (15); 0 for all",
          "ROWS" },
        { "full-names", 0, 0, G_OPTION_ARG_NONE, &options->full_names,
          "Keep C++ template arguments and parameters" },
        { NULL },
    };
    g_autoptr(GOptionContext) context = g_option_context_new("BEFORE AFTER");

    g_option_context_set_summary(
        context, "Shows what changed between two recordings, by plugin and "
                 "by function.\nThey may be of different builds. Each may be a folder of repeated "
                 "runs.");
    input_describe(context,
                   "Examples:\n"
                   "  plugprof diff --html change.html old.plugprof new.plugprof\n"
                   "  plugprof diff -m alloc_objects --fail-above 5 old.plugprof new.plugprof\n");
    cli_add_options(context, entries);
    page_flags_init(&options->page, context);
    input_add_options(context, &options->input);
    return cli_parse(context, argc, argv);
}

static bool parse_percent(char *text, double *percent)
{
    char *end = NULL;

    *percent = g_ascii_strtod(g_strstrip(text), &end);
    return end != text && (!*end || strcmp(end, "%") == 0) && isfinite(*percent) && *percent >= 0;
}

/* PERCENTILE_COUNT if there is none of that name. */
static Percentile find_percentile(const char *name)
{
    Percentile percentile = 0;

    while (percentile < PERCENTILE_COUNT && g_strcmp0(name, percentile_name(percentile)) != 0)
        percentile++;
    return percentile;
}

static bool check_options(const DiffOptions *options, int count, double *allowed)
{
    if (count != 2)
        cli_say("name two recordings, the earlier first. See: plugprof diff --help");
    else if (page_flags_fault(&options->page, options->html))
        cli_say("%s", page_flags_fault(&options->page, options->html));
    else if (options->limit < 0)
        cli_say("--limit %d is not a number of rows. Give 0 for all", options->limit);
    else if (options->fail_above && !parse_percent(options->fail_above, allowed))
        cli_say("--fail-above '%s' is not a percentage. Give one such as 5 or 2.5",
                options->fail_above);
    else if (options->percentile &&
             (!options->fail_above || find_percentile(options->percentile) == PERCENTILE_COUNT))
        cli_say("--percentile takes p50, p99, p999 or max, and goes with --fail-above");
    else
        return true;
    return false;
}

/* Counts of samples compare only at one rate. */
static Metric default_metric(const Profile *profile)
{
    const RunRecord *before = &profile_run(profile, 0)->record;
    const RunRecord *after = &profile_run(profile, profile->first_after)->record;

    if (!(before->features & after->features & FEATURE_CPU) && profile->features & FEATURE_HEAP)
        return METRIC_ALLOC_SPACE;
    return profile_has_one_rate(profile) ? METRIC_SAMPLES : METRIC_CPU;
}

static bool check_recordings(const Profile *profile, Metric metric)
{
    for (guint i = 0; i < profile->runs->len; i++) {
        const ProfileRun *run = profile_run(profile, i);

        if (!(run->record.features & metric_info(metric)->feature)) {
            cli_say(
                "%s was recorded without %s. Record both alike, or choose another metric with -m",
                run->path, metric_info(metric)->name);
            return false;
        }
    }
    if (metric_info(metric)->depends_on_rate && !profile_has_one_rate(profile)) {
        cli_say("the recordings were sampled at different rates. Compare them with -m cpu");
        return false;
    }
    return true;
}

static bool write_page(const DiffOptions *options, const Selection *selection, Metric metric,
                       GError **error)
{
    g_autoptr(Output) output = output_open(options->html, error);
    if (!output)
        return false;

    PageOptions page = page_flags_options(&options->page);
    page.compares = true;
    export_page(selection, metric, &page, output->stream);
    return output_finish(output, error);
}

static bool print(const DiffOptions *options, const Selection *selection, const Diff *diff,
                  const Gate *gate, GError **error)
{
    g_autoptr(Output) output = output_open("-", NULL);

    if (options->json) {
        g_autoptr(json_t) root = json_of_diff(selection, diff);

        if (options->fail_above)
            json_object_set_new(root, "gate", json_of_gate(gate));
        (void)json_dumpf(root, stdout, JSON_INDENT(2));
        (void)putchar('\n');
    } else {
        const TextReport report = { .terminal = terminal_for(stdout),
                                    .selection = selection,
                                    .limit = (unsigned)options->limit,
                                    .full_names = options->full_names };

        report_diff(&report, diff);
        report_blind_spots(&report);
    }
    return output_finish(output, error);
}

static int say_outcome(const Gate *gate)
{
    if (gate->warning)
        cli_say("warning: %s", gate->warning);
    if (gate->reason)
        cli_say("%s", gate->reason);
    if (gate->outcome == GATE_PASSED)
        return 0;
    return gate->outcome == GATE_FAILED ? EXIT_GREW : EXIT_USAGE;
}

static int run(int argc, char **argv)
{
    static DiffOptions options = { .limit = DEFAULT_LIMIT };
    g_autoptr(GError) error = NULL;
    Metric metric = METRIC_SAMPLES;
    Filter filter;
    double allowed = 0;

    if (!parse(&options, &argc, &argv) || !check_options(&options, argc, &allowed))
        return EXIT_USAGE;
    if (!input_read_options(&options.input, &metric, &filter, &error))
        return cli_fail(error, EXIT_USAGE);

    g_autoptr(Profile) profile = builds_load(&options.input, argv[0], argv[1], &error);
    if (!profile)
        return cli_fail(error, EXIT_USAGE);
    if (!options.input.metric)
        metric = default_metric(profile);
    g_autoptr(Selection) selection = input_select(profile, &filter);
    if (!selection || (!options.percentile && !check_recordings(profile, metric)))
        return EXIT_USAGE;

    g_autoptr(Diff) diff = diff_new(selection, metric);
    g_auto(Gate) gate =
        options.fail_above
            ? gate_decide(selection, diff, find_percentile(options.percentile), allowed)
            : (Gate){ GATE_PASSED };
    if (!print(&options, selection, diff, &gate, &error) ||
        (options.html && !write_page(&options, selection, metric, &error)))
        return cli_fail(error, EXIT_USAGE);
    return say_outcome(&gate);
}

const Command diff_command = { "diff", "Show what changed between two recordings", run };
