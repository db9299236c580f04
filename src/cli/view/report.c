#include <string.h>

#include "cli/cli.h"
#include "cli/view/input.h"
#include "cli/view/output.h"
#include "profile/verdict/selected.h"
#include "report/verdict/formats.h"
#include "report/views.h"

enum { DEFAULT_LIMIT = 10 };

typedef struct {
    InputOptions input;
    gboolean tree, threads, calls, loads, json, full_names, by_total;
    char *callers, *source;
    char **source_dirs;
    int limit; /* -1 unless it was given */
    double threshold;
} ReportOptions;

static bool parse(ReportOptions *options, int *argc, char ***argv)
{
    const GOptionEntry entries[] = {
        { "tree", 0, 0, G_OPTION_ARG_NONE, &options->tree, "Show the call tree" },
        { "callers", 0, 0, G_OPTION_ARG_FILENAME, &options->callers, "Show who calls this function",
          "NAME" },
        { "source", 0, 0, G_OPTION_ARG_FILENAME, &options->source,
          "Show this function's source with the cost of each line", "NAME" },
        { "threads", 0, 0, G_OPTION_ARG_NONE, &options->threads, "Show the cost of each thread" },
        { "calls", 0, 0, G_OPTION_ARG_NONE, &options->calls,
          "Show the timed functions, and what their slowest calls did" },
        { "loads", 0, 0, G_OPTION_ARG_NONE, &options->loads,
          "Show what loading and unloading each plugin took, by library" },
        { "json", 0, 0, G_OPTION_ARG_NONE, &options->json, "Write JSON instead of text" },
        { "limit", 'n', 0, G_OPTION_ARG_INT, &options->limit,
          "Rows of each table (10; all in JSON); 0 for all", "ROWS" },
        { "total", 0, 0, G_OPTION_ARG_NONE, &options->by_total,
          "Rank functions by their cost with callees" },
        { "threshold", 0, 0, G_OPTION_ARG_DOUBLE, &options->threshold,
          "Leave calls below this share out of a tree (1)", "PERCENT" },
        { "full-names", 0, 0, G_OPTION_ARG_NONE, &options->full_names,
          "Keep C++ template arguments and parameters" },
        { "source-dir", 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &options->source_dirs,
          "Also look for sources under this folder; repeatable", "DIR" },
        { NULL },
    };
    g_autoptr(GOptionContext) context = g_option_context_new("FILE...");

    g_option_context_set_summary(context, "Shows the cost of each plugin, then the top functions. "
                                          "Several recordings are merged.");
    input_describe(context, "Examples:\n"
                            "  plugprof report run.plugprof\n"
                            "  plugprof report --plugin 'libcodec*' --tree run.plugprof\n"
                            "  plugprof report -m alloc_space --callers make_buffer run.plugprof\n"
                            "  plugprof report --source decode_frame --time 2:5 run.plugprof\n");
    cli_add_options(context, entries);
    input_add_options(context, &options->input);
    return cli_parse(context, argc, argv);
}

static bool check_options(const ReportOptions *options)
{
    if (!!options->callers + !!options->source + !!options->input.function > 1)
        cli_say("--callers, --source and --function each name the function. Give one of them");
    else if (options->limit < -1)
        cli_say("--limit %d is not a number of rows. Give 0 for all", options->limit);
    else if (!(options->threshold >= 0 && options->threshold <= 100))
        cli_say("--threshold %g is not a percentage. Give 0 to 100", options->threshold);
    else
        return true;
    return false;
}

static void print_json(const ReportOptions *options, const Selection *selection, Metric metric)
{
    g_autoptr(json_t) root = json_of_overview(selection);
    g_autoptr(Verdict) verdict = selection_verdict(selection);

    json_object_set_new(root, "metric", json_string(metric_info(metric)->name));
    json_object_set_new(root, "threads", json_of_threads(selection, metric));
    json_object_set_new(root, "functions",
                        json_of_functions(selection, (Ranking){ metric, options->by_total },
                                          (unsigned)MAX(options->limit, 0)));
    if (verdict)
        json_object_set_new(root, "verdict", json_of_verdict(verdict));
    if (options->tree)
        json_object_set_new(root, "tree",
                            json_of_tree(selection, metric, false, options->threshold));
    if (options->callers)
        json_object_set_new(root, "callers",
                            json_of_tree(selection, metric, true, options->threshold));
    if (options->source)
        json_object_set_new(root, "lines", json_of_lines(selection, metric));
    (void)json_dumpf(root, stdout, JSON_INDENT(2));
    (void)putchar('\n');
}

static void note_if_mapped(const Cost *cost, void *found)
{
    *(bool *)found |= cost->plugin != 0;
}

static bool plugins_have_mappings(const Selection *selection)
{
    bool found = false;

    selection_walk(selection, 1U << METRIC_MAPPED_SPACE, note_if_mapped, &found);
    return found;
}

static void print_overview(const TextReport *report, Metric metric, bool is_chosen)
{
    const uint32_t features = report->selection->profile->features;
    g_autoptr(Verdict) verdict = selection_verdict(report->selection);

    report_plugins(report);
    if (is_chosen || features & FEATURE_CPU || !(features & FEATURE_HEAP))
        report_functions(report, metric);
    if (!is_chosen && features & FEATURE_HEAP)
        report_functions(report, METRIC_ALLOC_SPACE);
    if (!is_chosen && plugins_have_mappings(report->selection))
        report_functions(report, METRIC_MAPPED_SPACE);
    report_load_times(report, false);
    report_calls(report, false);
    report_growth(report);
    if (verdict) {
        terminal_heading(&report->terminal, "Left behind at unload");
        verdict_print(verdict, &report->terminal);
    }
    report_endings(report);
}

static void print_text(const ReportOptions *options, const Selection *whole, Metric metric)
{
    const Selection selection = selection_without_overhead(whole);
    const TextReport report = {
        .terminal = terminal_for(stdout),
        .selection = &selection,
        .limit = options->limit < 0 ? DEFAULT_LIMIT : (unsigned)options->limit,
        .full_names = options->full_names,
        .by_total = options->by_total,
        .threshold = options->threshold,
        .source_dirs = (const char *const *)options->source_dirs,
    };
    const bool is_chosen = options->input.metric;

    report_header(&report);
    if (options->threads)
        report_threads(&report, metric);
    if (options->tree)
        report_tree(&report, metric);
    if (options->callers)
        report_callers(&report, metric);
    if (options->source)
        report_source(&report, metric);
    if (options->calls)
        report_calls(&report, true);
    if (options->loads)
        report_load_times(&report, true);
    if (!options->calls && !options->loads && !options->threads && !options->tree &&
        !options->callers && !options->source)
        print_overview(&report, is_chosen || metric == METRIC_WALL ? metric : METRIC_CPU,
                       is_chosen);
    report_blind_spots(&report);
}

static int run(int argc, char **argv)
{
    static ReportOptions options = { .limit = -1, .threshold = 1 };
    g_autoptr(GError) error = NULL;
    Metric metric = METRIC_CPU;
    Filter filter;

    if (!parse(&options, &argc, &argv) || !check_options(&options))
        return EXIT_USAGE;
    if (!input_read_options(&options.input, &metric, &filter, &error))
        return cli_fail(error, EXIT_USAGE);
    if (options.callers || options.source)
        filter.function = options.callers ? options.callers : options.source;

    g_autoptr(Profile) profile = input_load(&options.input, argv, argc, &error);
    if (!profile)
        return cli_fail(error, EXIT_USAGE);
    g_autoptr(Selection) selection = input_select(profile, &filter);
    if (!selection)
        return EXIT_USAGE;
    if (!options.input.metric)
        metric = report_default_metric(profile);
    input_warn_of_rates(profile, metric);

    g_autoptr(Output) output = output_open("-", NULL);
    if (options.json)
        print_json(&options, selection, metric);
    else
        print_text(&options, selection, metric);
    return output_finish(output, &error) ? 0 : cli_fail(error, EXIT_USAGE);
}

const Command report_command = { "report", "Show what each plugin and function cost", run };
