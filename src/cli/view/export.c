#include <string.h>
#include <unistd.h>

#include "cli/cli.h"
#include "cli/view/input.h"
#include "cli/view/output.h"
#include "cli/view/view.h"
#include "profile/load.h"
#include "report/events.h"
#include "report/exports.h"
#include "report/views.h"

typedef struct {
    const char *name;
    const char *suffix; /* of the default output; NULL for standard output */
    void (*write)(const Selection *selection, Metric metric, FILE *out);
    bool has_one_metric;
} Format;

static const Format formats[] = {
    { "html", ".html", export_html },
    { "folded", NULL, export_folded, true },
    { "pprof", ".pb.gz", export_pprof },
    { "speedscope", ".speedscope.json", export_speedscope, true },
    { "trace", ".trace.json", export_trace },
};

typedef struct {
    InputOptions input;
    PageFlags page;
    char *format, *output;
} ExportOptions;

static bool parse(ExportOptions *options, int *argc, char ***argv)
{
    const GOptionEntry entries[] = {
        { "format", 'f', 0, G_OPTION_ARG_FILENAME, &options->format,
          "The format: html, folded, pprof, speedscope or trace", "FORMAT" },
        { "output", 'o', 0, G_OPTION_ARG_FILENAME, &options->output,
          "Where to write; - is standard output", "OUT" },
        { NULL },
    };
    g_autoptr(GOptionContext) context = g_option_context_new("FILE...");

    g_option_context_set_summary(
        context, "Writes a recording as a web page, or for another tool. Several are merged.\n"
                 "Without -o, folded stacks go to standard output, and the other formats to a\n"
                 "file named after the recording.");
    input_describe(context, "Examples:\n"
                            "  plugprof export -f html run.plugprof\n"
                            "  plugprof export -f folded -m alloc_space run.plugprof\n"
                            "  plugprof export -f pprof -o all.pb.gz a.plugprof b.plugprof\n");
    cli_add_options(context, entries);
    page_flags_init(&options->page, context);
    input_add_options(context, &options->input);
    return cli_parse(context, argc, argv);
}

static const Format *find_format(const char *name, GError **error)
{
    for (size_t i = 0; name && i < G_N_ELEMENTS(formats); i++)
        if (strcmp(name, formats[i].name) == 0)
            return &formats[i];

    g_autofree char *cause =
        name ? g_strdup_printf("'%s' is not a format", name) : g_strdup("no format is named");
    g_set_error(error, G_OPTION_ERROR, G_OPTION_ERROR_BAD_VALUE,
                "%s. Give -f with html, folded, pprof, speedscope or trace", cause);
    return NULL;
}

static char *default_output(const Format *format, const char *recording)
{
    if (!format->suffix)
        return g_strdup("-");

    g_autofree char *name = g_path_get_basename(recording);
    if (g_str_has_suffix(name, ".plugprof"))
        *strrchr(name, '.') = '\0';
    return g_strconcat(name, format->suffix, NULL);
}

static bool write_file(const Format *format, const Selection *selection, Metric metric,
                       const PageFlags *flags, const char *path, bool is_default, GError **error)
{
    g_autoptr(Output) output = (is_default ? output_open_default : output_open)(path, error);
    if (!output)
        return false;

    if (!isatty(fileno(output->stream)))
        input_show_progress("writing");

    const PageOptions page = page_flags_options(flags);
    if (format->write == export_html)
        export_page(selection, metric, &page, output->stream);
    else
        format->write(selection, metric, output->stream);
    input_show_progress(NULL);
    return output_finish(output, error);
}

/* Other tools have no place for what the figures leave out. */
static void say_caveats(const Format *format, const Selection *selection, Metric metric)
{
    const Profile *profile = selection->profile;
    const MetricInfo *info = metric_info(metric);
    const uint32_t kin = metric_in(metric, METRICS_TIME) ? FEATURE_CPU : FEATURE_HEAP;
    const uint32_t features = format->has_one_metric ? info->feature | kin : UINT32_MAX;

    for (guint i = 0; i < profile->blind_spots->len; i++) {
        const BlindSpotRecord *spot = &g_array_index(profile->blind_spots, BlindSpotRecord, i);
        g_autofree char *text = describe_blind_spot(spot);

        if ((!spot->features || spot->features & features) &&
            !blind_spot_is(spot, BLIND_INCOMPLETE))
            cli_say("blind spot: %s", text);
    }
    input_warn_of_rates(profile, metric);
    if (profile->heap_sample && features & FEATURE_HEAP)
        cli_say("heap figures are estimates, since the heap was sampled");
    if (format->write != export_trace && !selection_total(selection, 1U << metric).of[metric])
        cli_say("the profile has no %s: %s", info->name, selection_why_empty(selection, metric));
}

static Metric default_metric(const Format *format, const Profile *profile)
{
    const bool has_only_heap = !profile->cpu->len && profile->heap->len;

    if (format->write == export_html)
        return report_default_metric(profile);
    return has_only_heap && !format->has_one_metric ? METRIC_ALLOC_SPACE : METRIC_SAMPLES;
}

static int run(int argc, char **argv)
{
    static ExportOptions options;
    g_autoptr(GError) error = NULL;
    Metric metric = METRIC_SAMPLES;
    Filter filter;

    if (!parse(&options, &argc, &argv))
        return EXIT_USAGE;
    const Format *format = find_format(options.format, &error);
    if (!format || !input_read_options(&options.input, &metric, &filter, &error))
        return cli_fail(error, EXIT_USAGE);

    const char *fault = page_flags_fault(&options.page, format->write == export_html);
    if (fault) {
        cli_say("%s", fault);
        return EXIT_USAGE;
    }

    g_autoptr(Profile) profile = input_load(&options.input, argv, argc, &error);
    if (!profile)
        return cli_fail(error, EXIT_USAGE);
    g_autoptr(Selection) selection = input_select(profile, &filter);
    if (!selection)
        return EXIT_USAGE;
    if (!options.input.metric)
        metric = default_metric(format, profile);

    g_autofree char *path =
        options.output ? g_strdup(options.output) : default_output(format, argv[0]);
    if (!write_file(format, selection, metric, &options.page, path, !options.output, &error))
        return cli_fail(error, EXIT_USAGE);
    say_caveats(format, selection, metric);
    if (!options.output && format->suffix)
        cli_say("wrote %s", path);
    return 0;
}

const Command export_command = { "export", "Write a web page, or a file for another tool", run };

bool view_write_html(const char *recording, const PageFlags *flags, const char *out, GError **error)
{
    const Format *format = find_format("html", NULL);
    g_autoptr(Profile) profile = profile_load(recording, error);
    if (!profile)
        return false;

    g_autoptr(Selection) selection = selection_new(profile, NULL);
    return write_file(format, selection, default_metric(format, profile), flags, out, false, error);
}

bool view_write_verdict_html(const Verdict *verdict, const PageFlags *flags, const char *out,
                             GError **error)
{
    g_autoptr(Output) output = output_open(out, error);
    if (!output)
        return false;

    g_autoptr(Selection) selection = selection_new(verdict->profile, NULL);
    const bool has_leaks = selection_total(selection, METRICS_HEAP).of[METRIC_LEAKED_SPACE] > 0;
    PageOptions page = page_flags_options(flags);

    page.verdict = verdict;
    export_page(selection,
                has_leaks ? METRIC_LEAKED_SPACE : report_default_metric(verdict->profile), &page,
                output->stream);
    return output_finish(output, error);
}
