#include "cli/view/input.h"

#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cli/cli.h"
#include "profile/debug_names.h"
#include "profile/load.h"

#define PATIENCE (G_USEC_PER_SEC / 2)

/* Names are taken as file names are, so that any bytes pass in any locale. */
void input_add_options(GOptionContext *context, InputOptions *options)
{
    const GOptionEntry entries[] = {
        { "metric", 'm', 0, G_OPTION_ARG_FILENAME, &options->metric,
          "What to count; the metrics are listed below", "METRIC" },
        { "plugin", 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &options->plugins,
          "Only stacks through a library whose file name or path matches; repeatable", "GLOB" },
        { "thread", 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &options->threads,
          "Only the thread with this id, or threads whose name matches; repeatable", "TID|GLOB" },
        { "function", 0, 0, G_OPTION_ARG_FILENAME, &options->function,
          "Only stacks through this function; a glob may stand for it", "NAME" },
        { "time", 0, 0, G_OPTION_ARG_FILENAME, &options->time,
          "Only CPU and wall time between these seconds, such as 1.5:4, 2: or :3", "FROM:TO" },
        { "debug-dir", 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &options->debug_dirs,
          "Take missing names from the debug files under this folder; repeatable", "DIR" },
        { NULL },
    };

    cli_add_options(context, entries);
}

void input_describe(GOptionContext *context, const char *examples)
{
    g_autoptr(GString) text = g_string_new("Metrics:\n");

    for (Metric metric = 0; metric < METRIC_COUNT; metric++)
        g_string_append_printf(text, "  %-18s%s\n", metric_info(metric)->name,
                               metric_info(metric)->help);
    g_string_append_printf(text, "\n%s", examples);
    g_option_context_set_description(context, text->str);
}

/* Empty text is 0. */
static bool parse_seconds(char *text, uint64_t *nanoseconds)
{
    char *end = NULL;
    const double seconds = g_ascii_strtod(g_strstrip(text), &end);

    if ((*end && (end == text || strcmp(end, "s") != 0)) || !(seconds >= 0 && seconds < 1e10))
        return false;
    *nanoseconds = (uint64_t)(seconds * 1e9 + 0.5);
    return true;
}

static bool parse_range(const char *range, Filter *filter, GError **error)
{
    g_auto(GStrv) ends = g_strsplit(range, ":", -1);

    if (g_strv_length(ends) == 2 && parse_seconds(ends[0], &filter->from) &&
        parse_seconds(ends[1], &filter->to) && (!*ends[1] || filter->from < filter->to))
        return true;
    g_set_error(error, G_OPTION_ERROR, G_OPTION_ERROR_BAD_VALUE,
                "--time '%s' is not a range. Give FROM:TO in seconds, the earlier first, such as "
                "1.5:4, 2: or :3",
                range);
    return false;
}

bool input_read_options(const InputOptions *options, Metric *metric, Filter *filter, GError **error)
{
    *filter = (Filter){ .plugins = (const char *const *)options->plugins,
                        .threads = (const char *const *)options->threads,
                        .function = options->function };
    return (!options->metric || metric_parse(options->metric, metric, error)) &&
           (!options->time || parse_range(options->time, filter, error));
}

void input_show_progress(const char *activity)
{
    static gint64 started;
    static bool is_shown;

    if (!started)
        started = g_get_monotonic_time();
    if (is_shown)
        (void)fputs("\r\033[K", stderr);
    is_shown = activity && g_get_monotonic_time() - started > PATIENCE && isatty(STDERR_FILENO);
    if (is_shown)
        (void)fprintf(stderr, "plugprof: %s", activity);
}

static bool add_recording(Profile *profile, const char *path, int place, int count, GError **error)
{
    g_autoptr(ProfileLoader) loader = profile_loader_open(profile, path, error);
    if (!loader)
        return false;

    struct stat status;
    const double size = stat(path, &status) == 0 ? (double)status.st_size : 0;
    do {
        const double part = size ? (double)profile_loader_offset(loader) / size : 0;
        g_autofree char *activity =
            g_strdup_printf("reading, %.0f%%", 100 * (place + MIN(part, 1)) / count);

        input_show_progress(activity);
    } while (profile_loader_step(loader));
    input_show_progress(NULL);
    profile_loader_finish(loader);
    return true;
}

static bool add_debug_names(Profile *profile, char **folders, GError **error)
{
    g_autoptr(GPtrArray) refusals = profile_add_debug_names(profile, folders, error);

    for (guint i = 0; refusals && i < refusals->len; i++)
        cli_say("warning: %s", (const char *)refusals->pdata[i]);
    return refusals;
}

Profile *input_load(const InputOptions *options, char *const *paths, int count, GError **error)
{
    g_autoptr(Profile) profile = profile_new();

    if (count < 1) {
        g_set_error(error, G_OPTION_ERROR, G_OPTION_ERROR_FAILED,
                    "name the recording to read. See: %s --help", g_get_prgname());
        return NULL;
    }
    for (int i = 0; i < count; i++)
        if (!add_recording(profile, paths[i], i, count, error))
            return NULL;

    if (options->debug_dirs && !add_debug_names(profile, options->debug_dirs, error))
        return NULL;

    for (guint i = 0; i < profile->blind_spots->len; i++) {
        const BlindSpotRecord *spot = &g_array_index(profile->blind_spots, BlindSpotRecord, i);

        if (blind_spot_is(spot, BLIND_INCOMPLETE))
            cli_say("warning: %s", spot->message);
    }
    return g_steal_pointer(&profile);
}

Selection *input_select(const Profile *profile, const Filter *filter)
{
    g_autoptr(Selection) selection = selection_new(profile, filter);

    for (guint i = 0; i < selection->misses->len; i++)
        cli_say("%s%s",
                selection->is_void ? "" : "warning: ", (const char *)selection->misses->pdata[i]);
    return selection->is_void ? NULL : g_steal_pointer(&selection);
}

void input_warn_of_rates(const Profile *profile, Metric metric)
{
    if (metric_info(metric)->depends_on_rate && !profile_has_one_rate(profile))
        cli_say("warning: the recordings were sampled at different rates, so their samples do not "
                "add up. Merge them with -m cpu");
}
