#include "profile/tables.h"

#include <string.h>

/* In the ranking's metric. */
typedef struct {
    int64_t self, total;
} LineCost;

/* Sums costs into groups of sites, such as functions or lines. A group's total is what the running
 * sum gained while the group was on the stack, so no stack is ever walked from end to end. */
typedef struct {
    const uint32_t *group_of_site;
    FunctionRow *rows; /* by group */
    uint32_t *active;  /* by group: how often it is on the stack */
    GArray *path;      /* uint32_t: the site at each level of the stack */
    Amounts running;
    const Selection *selection;
    Ranking ranking;
    const uint32_t *line_of_site; /* from names_find_lines() */
    LineCost *lines;              /* by the first site of the line */
} Groups;

static void leave_to(Groups *groups, uint32_t depth)
{
    for (guint level = groups->path->len; level-- > depth;) {
        const uint32_t site = g_array_index(groups->path, uint32_t, level);
        const uint32_t group = groups->group_of_site[site];

        groups->lines[groups->line_of_site[site]].total +=
            groups->running.of[groups->ranking.metric];
        if (--groups->active[group] == 0)
            amounts_add(&groups->rows[group].total, &groups->running);
    }
}

uint32_t cost_owner_level(const Selection *selection, const Cost *cost, bool in_plugin)
{
    uint32_t owner = cost->depth - 1;

    for (uint32_t level = owner; level && cost->heap; level--) {
        const SourceSite *site = names_site(selection->names, cost->sites[level]);
        const uint32_t module = profile_frame(selection->profile, site->frame)->module;
        const bool is_passed =
            site->is_standard || (in_plugin && module && !selection->members[module].plugin);

        /* In a stripped library, a wrapper's own helpers have no names. */
        if (names_function(selection->names, site->function)->is_wrapper ||
            (is_passed && level == owner))
            owner = level - 1;
        else if (!site->is_unnamed)
            break;
    }
    return owner;
}

static uint32_t own_site(const Groups *groups, const Cost *cost)
{
    const Selection *selection = groups->selection;

    return cost->sites[groups->ranking.sees_through_wrappers
                           ? cost_owner_level(selection, cost, selection->filter.plugins)
                           : cost->depth - 1];
}

static void add_cost(const Cost *cost, void *data)
{
    Groups *groups = data;

    leave_to(groups, cost->shared);
    g_array_set_size(groups->path, cost->depth);
    for (uint32_t level = cost->shared; level < cost->depth; level++) {
        const uint32_t site = cost->sites[level];
        const uint32_t group = groups->group_of_site[site];

        g_array_index(groups->path, uint32_t, level) = site;
        groups->lines[groups->line_of_site[site]].total -=
            groups->running.of[groups->ranking.metric];
        if (groups->active[group]++ == 0) {
            amounts_subtract(&groups->rows[group].total, &groups->running);
            groups->rows[group].site = site;
        }
    }
    amounts_add(&groups->running, &cost->amounts);

    const uint32_t leaf = own_site(groups, cost);
    amounts_add(&groups->rows[groups->group_of_site[leaf]].self, &cost->amounts);
    groups->lines[groups->line_of_site[leaf]].self += cost->amounts.of[groups->ranking.metric];
}

/* A row for each of `count` groups, without its function. */
static FunctionRow *sum_groups(const Selection *selection, MetricSet metrics, Ranking ranking,
                               const uint32_t *group_of_site, uint32_t count)
{
    const guint site_count = selection->names->sites->len;
    g_autofree uint32_t *active = g_new0(uint32_t, count);
    g_autofree uint32_t *line_of_site = names_find_lines(selection->names);
    g_autofree LineCost *lines = g_new0(LineCost, site_count);
    g_autofree LineCost *costliest = g_new0(LineCost, count);
    g_autoptr(GArray) path = g_array_new(false, false, sizeof(uint32_t));
    Groups groups = { .group_of_site = group_of_site,
                      .rows = g_new0(FunctionRow, count),
                      .active = active,
                      .path = path,
                      .selection = selection,
                      .ranking = ranking,
                      .line_of_site = line_of_site,
                      .lines = lines };

    selection_walk(selection, metrics, add_cost, &groups);
    leave_to(&groups, 0);
    for (guint site = 0; site < site_count; site++) {
        const uint32_t group = group_of_site[site];

        if ((compare_descending(lines[site].self, costliest[group].self)
                 ?: compare_descending(lines[site].total, costliest[group].total)) < 0) {
            costliest[group] = lines[site];
            groups.rows[group].site = site;
        }
    }
    return groups.rows;
}

static int compare_functions(gconstpointer a, gconstpointer b, gpointer data)
{
    const Ranking *ranking = data;
    const FunctionRow *first = a;
    const FunctionRow *second = b;
    const Metric metric = ranking->metric;
    const int by_self = compare_descending(first->self.of[metric], second->self.of[metric]);
    const int by_total = compare_descending(first->total.of[metric], second->total.of[metric]);

    return (ranking->by_total && by_total) || !by_self ? by_total : by_self;
}

/* `rows` are by function. */
static GArray *rank_functions(const Names *names, FunctionRow *rows, MetricSet metrics,
                              Ranking ranking)
{
    GArray *table = g_array_new(false, false, sizeof(FunctionRow));

    for (guint function = 1; function < names->functions->len; function++) {
        rows[function].function = function;
        if (amounts_any(&rows[function].total, metrics))
            g_array_append_val(table, rows[function]);
    }
    g_array_sort_with_data(table, compare_functions, &ranking);
    return table;
}

GArray *function_table_new(const Selection *selection, MetricSet metrics, Ranking ranking)
{
    const Names *names = selection->names;
    g_autofree uint32_t *function_of_site = g_new(uint32_t, names->sites->len);

    for (guint site = 0; site < names->sites->len; site++)
        function_of_site[site] = names_site(names, site)->function;

    g_autofree FunctionRow *rows =
        sum_groups(selection, metrics, ranking, function_of_site, names->functions->len);
    return rank_functions(names, rows, metrics, ranking);
}

typedef struct {
    const Selection *selection;
    const char *name;
    FunctionRow *rows; /* by function */
    uint32_t level;    /* of the call in the latest cost, or that cost's depth */
} Callers;

static void add_to_caller(const Cost *cost, void *data)
{
    Callers *callers = data;
    const Selection *selection = callers->selection;
    uint32_t level = MIN(callers->level, cost->shared);

    while (level < cost->depth &&
           strcmp(names_function(selection->names, cost_function(selection, cost, level))->name,
                  callers->name) != 0)
        level++;
    callers->level = level;
    if (level > 0 && level < cost->depth) {
        FunctionRow *row = &callers->rows[cost_function(selection, cost, level - 1)];

        row->site = cost->sites[level - 1];
        amounts_add(&row->total, &cost->amounts);
    }
}

GArray *caller_table_new(const Selection *selection, const char *name, Metric metric)
{
    g_autofree FunctionRow *rows = g_new0(FunctionRow, selection->names->functions->len);

    selection_walk(selection, METRICS_ALL, add_to_caller, &(Callers){ selection, name, rows });
    return rank_functions(selection->names, rows, METRICS_ALL, (Ranking){ metric, true });
}

static int compare_lines(const SourceSite *first, const SourceSite *second)
{
    if (first->function != second->function)
        return first->function < second->function ? -1 : 1;

    const int by_file = strcmp(first->file, second->file);
    return by_file ? by_file : compare_descending(second->line, first->line);
}

static int compare_site_numbers(gconstpointer a, gconstpointer b, gpointer names)
{
    return compare_lines(names_site(names, *(const uint32_t *)a),
                         names_site(names, *(const uint32_t *)b));
}

/* Numbers the distinct lines of `functions` from 1, and returns one more than the last. */
static uint32_t number_lines(Names *names, const bool *functions, uint32_t *line_of_site)
{
    g_autoptr(GArray) sites = g_array_new(false, false, sizeof(uint32_t));
    const SourceSite *previous = NULL;
    uint32_t line = 0;

    for (uint32_t site = 0; site < names->sites->len; site++)
        if (functions[names_site(names, site)->function])
            g_array_append_val(sites, site);
    g_array_sort_with_data(sites, compare_site_numbers, names);
    for (guint i = 0; i < sites->len; i++) {
        const uint32_t site = g_array_index(sites, uint32_t, i);

        if (!previous || compare_lines(previous, names_site(names, site)) != 0)
            line++;
        previous = names_site(names, site);
        line_of_site[site] = line;
    }
    return line + 1;
}

GArray *line_table_new(const Selection *selection, Metric metric, const bool *functions)
{
    g_autofree uint32_t *line_of_site = g_new0(uint32_t, selection->names->sites->len);
    const uint32_t count = number_lines(selection->names, functions, line_of_site);
    g_autofree FunctionRow *rows =
        sum_groups(selection, 1U << metric, (Ranking){ metric }, line_of_site, count);
    GArray *table = g_array_new(false, false, sizeof(LineRow));

    for (uint32_t line = 1; line < count; line++) {
        if (!rows[line].total.of[metric])
            continue;

        const SourceSite *site = names_site(selection->names, rows[line].site);
        const LineRow row = { site->file, site->line, site->function, rows[line].self.of[metric],
                              rows[line].total.of[metric] };
        g_array_append_val(table, row);
    }
    return table;
}
