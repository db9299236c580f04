#include "cli/view/view.h"

#include "cli/cli.h"
#include "profile/load.h"
#include "profile/short_name.h"
#include "report/events.h"
#include "report/text.h"
#include "report/views.h"

enum { PLUGINS_SHOWN = 3, LINES_SHOWN = 3, ENDINGS_SHOWN = 3 };

static void append_amount(GString *text, const Profile *profile, const Amounts *amounts,
                          Metric metric, const char *label)
{
    g_autofree char *amount = report_amount(profile, amounts->of[metric], metric);

    if (profile->features & metric_info(metric)->feature)
        g_string_append_printf(text, "%s%s %s", text->len ? ", " : "", amount, label);
}

static char *describe_cost(const Profile *profile, const Amounts *amounts)
{
    GString *text = g_string_new(NULL);

    append_amount(text, profile, amounts, METRIC_WALL, "wall");
    append_amount(text, profile, amounts, METRIC_CPU, "CPU");
    append_amount(text, profile, amounts, METRIC_ALLOC_OBJECTS,
                  amounts->of[METRIC_ALLOC_OBJECTS] == 1 ? "allocation" : "allocations");
    append_amount(text, profile, amounts, METRIC_PEAK_SPACE, "at the peak");
    append_amount(text, profile, amounts, METRIC_INUSE_SPACE, "live at the end");
    return g_string_free(text, false);
}

static void say_costs(const Profile *profile)
{
    g_autoptr(Selection) selection = selection_new(profile, &(Filter){ .hides_overhead = true });
    g_autoptr(PluginTable) table = plugin_table_new(selection);
    g_autofree char *length = text_amount((int64_t)profile_duration(profile), UNIT_NANOSECONDS);
    g_autofree char *total = describe_cost(profile, &table->total);
    guint count = 0;

    if (amounts_any(&table->total, METRICS_ALL))
        cli_say("recorded %s: %s", length, total);
    else
        cli_say("the profile is empty: %s",
                selection_why_empty(selection, (profile->features & FEATURE_CPU) ||
                                                       !(profile->features & FEATURE_HEAP)
                                                   ? METRIC_CPU
                                                   : METRIC_ALLOC_OBJECTS));
    for (guint i = 0; i < table->rows->len; i++) {
        const PluginRow *row = &g_array_index(table->rows, PluginRow, i);

        if (row->kind == ROW_PLUGIN && amounts_any(&row->amounts, METRICS_ALL) &&
            count++ < PLUGINS_SHOWN) {
            g_autofree char *cost = describe_cost(profile, &row->amounts);

            cli_say("  %s: %s", row->name, cost);
        }
    }
    if (count > PLUGINS_SHOWN)
        cli_say("  and %u more", count - PLUGINS_SHOWN);
}

static void say_growing_lines(const Profile *profile, const PluginRow *plugin)
{
    g_autoptr(Selection) selection =
        selection_new(profile, &(Filter){ .charged_to = plugin->library + 1 });
    g_autoptr(GArray) rows =
        function_table_new(selection, 1U << METRIC_INUSE_SPACE,
                           (Ranking){ METRIC_INUSE_SPACE, .sees_through_wrappers = true });

    for (guint i = 0; i < MIN(rows->len, LINES_SHOWN); i++) {
        const FunctionRow *row = &g_array_index(rows, FunctionRow, i);
        const SourceSite *site = names_site(selection->names, row->site);
        g_autofree char *amount =
            report_amount(profile, row->self.of[METRIC_INUSE_SPACE], METRIC_INUSE_SPACE);
        g_autofree char *name =
            function_short_name(names_function(selection->names, row->function)->name);
        g_autofree char *place = text_place(site->file, site->line);

        if (row->self.of[METRIC_INUSE_SPACE] > 0)
            cli_say("    %s in %s  %s", amount, name, place);
    }
}

static int by_growth(const void *first, const void *second)
{
    const PluginRow *one = first, *other = second;

    return compare_descending(one->amounts.of[METRIC_INUSE_SPACE],
                              other->amounts.of[METRIC_INUSE_SPACE]);
}

/* In a host that was running already, the blocks that are new and still live are its growth. */
static void say_growth(const Profile *profile)
{
    g_autoptr(Selection) selection = selection_new(profile, NULL);
    g_autoptr(PluginTable) table = plugin_table_new(selection);
    const double seconds = (double)MAX(profile_duration(profile), 1) / 1e9;

    g_array_sort(table->rows, by_growth);
    for (guint i = 0; i < MIN(table->rows->len, PLUGINS_SHOWN); i++) {
        const PluginRow *row = &g_array_index(table->rows, PluginRow, i);
        const int64_t bytes = row->amounts.of[METRIC_INUSE_SPACE];
        g_autofree char *amount = report_amount(profile, bytes, METRIC_INUSE_SPACE);
        g_autofree char *rate = text_amount((int64_t)((double)bytes / seconds), UNIT_BYTES);

        if (bytes <= 0)
            return;
        cli_say("  %s grew by %s, %s a second", row->kind == ROW_PLUGIN ? row->name : "the host",
                amount, rate);
        say_growing_lines(profile, row);
    }
}

static void say_calls(const Profile *profile)
{
    if (!(profile->features & FEATURE_CALLS))
        return;

    g_autoptr(Selection) selection = selection_new(profile, NULL);
    g_autoptr(GArray) rows = call_table_new(selection);
    for (guint i = 0; i < MIN(rows->len, PLUGINS_SHOWN); i++) {
        const CallRow *row = &g_array_index(rows, CallRow, i);
        g_autofree char *name =
            function_short_name(names_function(selection->names, row->function)->name);
        g_autofree char *count = text_amount((int64_t)row->count, UNIT_COUNT);
        g_autofree char *median = text_duration(row->percentiles[PERCENTILE_50]);
        g_autofree char *longest = text_duration(row->percentiles[PERCENTILE_MAX]);

        cli_say("  calls of %s: %s, median %s, longest %s", name, count, median, longest);
    }
}

static void say_bad_endings(const Profile *profile)
{
    guint count = 0;

    for (guint i = 0; i < profile->exits->len && count < ENDINGS_SHOWN; i++) {
        const ExitRecord *ending = &g_array_index(profile->exits, ExitRecord, i);

        if (!ending_is_notable(profile, ending) || !ending->code)
            continue;

        g_autofree char *text = describe_ending(profile, ending);
        *text = g_ascii_tolower(*text);
        cli_say("%s", text);
        if (*ending->dump)
            cli_say("its core is in %s", ending->dump);
        count++;
    }
}

void view_print_summary(const char *path, bool was_running)
{
    g_autoptr(GError) error = NULL;
    g_autoptr(Profile) profile = profile_load(path, &error);
    if (!profile) {
        cli_say("%s", error->message);
        return;
    }

    say_costs(profile);
    if (was_running)
        say_growth(profile);
    say_calls(profile);
    say_bad_endings(profile);
    for (guint i = 0; i < profile->blind_spots->len; i++) {
        g_autofree char *text =
            describe_blind_spot(&g_array_index(profile->blind_spots, BlindSpotRecord, i));

        cli_say("blind spot: %s", text);
    }

    g_autofree char *word = text_for_shell(path);
    cli_say("next: plugprof report %s%s%s", profile->features & FEATURE_CALLS ? "--calls " : "",
            *path == '-' ? "./" : "", word);
}
