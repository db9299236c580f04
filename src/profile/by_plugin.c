#include "profile/tables.h"

#include <string.h>

typedef struct {
    const Selection *selection;
    PluginRow *rows; /* by library, with the host at 0 */
    PluginRow unsampled;
    int64_t *peaks; /* by module */
    Amounts total;
} Sums;

static void add_cost(const Cost *cost, void *data)
{
    Sums *sums = data;
    PluginRow *row =
        cost_is_unsampled(sums->selection, cost) ? &sums->unsampled : &sums->rows[cost->plugin];
    Amounts amounts = cost->amounts;

    amounts_add(&sums->total, &amounts);
    if (cost->heap) {
        const uint32_t build = cost_plugin_build(sums->selection, cost);

        amounts.of[METRIC_PEAK_SPACE] = build ? 0 : cost->heap->plugin_peak_space;
        if (build)
            sums->peaks[build] += cost->heap->plugin_peak_space;
    }
    amounts_add(&row->amounts, &amounts);
    if (cost->in_own_code)
        row->own_cpu += amounts.of[METRIC_CPU];
}

/* Builds of a plugin follow one another within a run, so the highest of their peaks stands for the
 * run. Runs add up, like all their other amounts. */
static void add_modules(const Sums *sums)
{
    const Selection *selection = sums->selection;
    g_autofree struct {
        uint32_t run;
        int64_t peak;
    } *highest = g_malloc0_n(selection->names->libraries->len, sizeof *highest);

    for (guint number = 1; number < selection->profile->modules->len; number++) {
        const ProfileModule *module = profile_module(selection->profile, number);
        const uint32_t plugin = selection->members[number].plugin;
        PluginRow *row = &sums->rows[plugin];

        if (!plugin || (selection->filter.run && selection->filter.run != module->run + 1))
            continue;
        row->library = plugin;
        if (selection->names->library_of_module[number] == plugin) {
            row->loads += module->loads;
            row->unloads += module->unloads;
        }
        if (highest[plugin].run != module->run)
            highest[plugin].peak = 0;
        highest[plugin].run = module->run;
        if (sums->peaks[number] > highest[plugin].peak) {
            row->amounts.of[METRIC_PEAK_SPACE] += sums->peaks[number] - highest[plugin].peak;
            highest[plugin].peak = sums->peaks[number];
        }
    }
}

static int compare_rows(gconstpointer a, gconstpointer b)
{
    static const Metric order[] = { METRIC_WALL, METRIC_CPU, METRIC_ALLOC_SPACE };
    const PluginRow *first = a;
    const PluginRow *second = b;

    for (size_t i = 0; i < G_N_ELEMENTS(order); i++)
        if (first->amounts.of[order[i]] != second->amounts.of[order[i]])
            return compare_descending(first->amounts.of[order[i]], second->amounts.of[order[i]]);
    return strcmp(first->name, second->name);
}

PluginTable *plugin_table_new(const Selection *selection)
{
    const guint count = selection->names->libraries->len;
    g_autofree PluginRow *rows = g_new0(PluginRow, count);
    g_autofree int64_t *peaks = g_new0(int64_t, selection->profile->modules->len);
    Sums sums = { .selection = selection,
                  .rows = rows,
                  .unsampled = { .kind = ROW_UNSAMPLED, .name = "[unsampled]" },
                  .peaks = peaks };

    rows[0] = (PluginRow){ .kind = ROW_HOST, .name = "[host]" };
    selection_walk(selection, METRICS_ALL, add_cost, &sums);
    add_modules(&sums);

    PluginTable *table = g_new(PluginTable, 1);
    *table = (PluginTable){ g_array_new(false, false, sizeof(PluginRow)), sums.total };
    for (guint library = 1; library < count; library++) {
        rows[library].name = names_library(selection->names, library)->name;
        if (rows[library].library)
            g_array_append_val(table->rows, rows[library]);
    }
    g_array_sort(table->rows, compare_rows);
    if (amounts_any(&rows[0].amounts, METRICS_ALL))
        g_array_append_val(table->rows, rows[0]);
    if (amounts_any(&sums.unsampled.amounts, METRICS_ALL))
        g_array_append_val(table->rows, sums.unsampled);
    return table;
}

void plugin_table_free(PluginTable *table)
{
    g_array_unref(table->rows);
    g_free(table);
}
