/* What loading and unloading each plugin took, as text and as JSON. */
#include "profile/load_times.h"

#include "report/json.h"
#include "report/table.h"
#include "report/text.h"
#include "report/views.h"

/* The overview leaves out a table that would show a sample or two. */
enum { SHORTEST_IN_OVERVIEW = 5000000, LIBRARIES_IN_OVERVIEW = 3 };

static const char *const step_names[TIMED_LOAD_STEPS] = { "mapping", "relocation", "constructors",
                                                          "destructors", "unmapping" };

static const char *name_of(const Selection *selection, const LibraryLoadTime *row)
{
    return names_library(selection->names, row->library)->name;
}

static void add_time(Table *table, int64_t time)
{
    table_take(table, STYLE_PLAIN, time ? text_duration((uint64_t)time) : g_strdup(""));
}

/* `plugin` is NULL for one of its libraries. */
static void add_row(Table *table, const char *name, const LibraryLoadTime *row,
                    const PluginLoadTime *plugin)
{
    table_take(table, plugin ? STYLE_PLUGIN : STYLE_PLAIN,
               g_strconcat(plugin ? "" : "  ", name, NULL));
    add_time(table, row->total);
    for (unsigned step = 0; step < TIMED_LOAD_STEPS; step++)
        add_time(table, row->steps[step]);
    table_take(table, STYLE_PLAIN, plugin ? text_amount(plugin->loads, UNIT_COUNT) : g_strdup(""));
    add_time(table, plugin && plugin->loads > 1 ? row->total / plugin->loads : 0);
}

static void add_plugin(Table *table, const Selection *selection, const PluginLoadTime *plugin,
                       guint limit)
{
    const LibraryLoadTime *libraries = (const LibraryLoadTime *)plugin->libraries->data;
    const guint count = plugin->libraries->len;
    const guint shown = limit && count > limit + 1 ? limit : count;
    LibraryLoadTime rest = { 0 };

    add_row(table, name_of(selection, &plugin->sum), &plugin->sum, plugin);
    if (count == 1 && libraries[0].library == plugin->sum.library)
        return;
    for (guint i = 0; i < shown; i++)
        add_row(table, name_of(selection, &libraries[i]), &libraries[i], NULL);
    for (guint i = shown; i < count; i++) {
        rest.total += libraries[i].total;
        for (unsigned step = 0; step < TIMED_LOAD_STEPS; step++)
            rest.steps[step] += libraries[i].steps[step];
    }

    g_autofree char *others = g_strdup_printf("%u more", count - shown);
    if (shown < count)
        add_row(table, others, &rest, NULL);
}

static Table *new_table(void)
{
    Table *table = table_new();

    table_add_column(table, "PLUGIN", COLUMN_TEXT);
    table_add_column(table, "TOTAL", COLUMN_NUMBER);
    for (unsigned step = 0; step < TIMED_LOAD_STEPS; step++) {
        g_autofree char *title = g_ascii_strup(step_names[step], -1);

        table_add_column(table, g_intern_string(title), COLUMN_NUMBER);
    }
    table_add_spare_column(table, "LOADS", COLUMN_NUMBER);
    table_add_spare_column(table, "EACH", COLUMN_NUMBER);
    return table;
}

void report_load_times(const TextReport *report, bool is_asked)
{
    const Profile *profile = report->selection->profile;
    g_autoptr(GArray) plugins = load_times_new(report->selection);
    g_autoptr(Table) table = new_table();
    const guint library_limit = is_asked || !report->limit ? report->limit : LIBRARIES_IN_OVERVIEW;
    int64_t total = 0;

    for (guint i = 0; i < plugins->len; i++)
        total += g_array_index(plugins, PluginLoadTime, i).sum.total;
    if (!is_asked && total < SHORTEST_IN_OVERVIEW)
        return;
    for (guint i = 0; i < report_shown_rows(report, plugins->len); i++)
        add_plugin(table, report->selection, &g_array_index(plugins, PluginLoadTime, i),
                   library_limit);

    g_autofree char *amount = text_duration((uint64_t)total);
    terminal_heading(&report->terminal, "%s in loads and unloads: %s",
                     metric_info(load_times_metric(profile))->title, amount);
    if (plugins->len)
        table_print(table, &report->terminal);
    else if (profile->features & FEATURE_CPU)
        terminal_say(&report->terminal, STYLE_PLAIN,
                     "  None: no sample fell in a plugin's dlopen or dlclose. To see short loads, "
                     "record with a higher --frequency, or repeat them.");
    else
        report_nothing(report, METRIC_CPU);
    report_hidden_rows(report, plugins->len);
}

static json_t *json_of_row(const Selection *selection, const LibraryLoadTime *row)
{
    json_t *json = json_pack("{so so sI}", "name", json_of_text(name_of(selection, row)), "path",
                             json_of_text(names_library(selection->names, row->library)->path),
                             "total", (json_int_t)row->total);

    for (unsigned step = 0; step < TIMED_LOAD_STEPS; step++)
        json_object_set_new(json, step_names[step], json_integer(row->steps[step]));
    return json;
}

json_t *json_of_load_times(const Selection *selection)
{
    g_autoptr(GArray) plugins = load_times_new(selection);
    json_t *all = json_array();

    for (guint i = 0; i < plugins->len; i++) {
        const PluginLoadTime *plugin = &g_array_index(plugins, PluginLoadTime, i);
        json_t *json = json_of_row(selection, &plugin->sum), *libraries = json_array();

        for (guint j = 0; j < plugin->libraries->len; j++)
            json_array_append_new(
                libraries,
                json_of_row(selection, &g_array_index(plugin->libraries, LibraryLoadTime, j)));
        json_object_update_new(json, json_pack("{sI sI so}", "loads", (json_int_t)plugin->loads,
                                               "unloads", (json_int_t)plugin->unloads, "libraries",
                                               libraries));
        json_array_append_new(all, json);
    }
    return json_pack("{ss so}", "metric", metric_info(load_times_metric(selection->profile))->name,
                     "plugins", all);
}
