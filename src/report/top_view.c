#include "report/top_view.h"

#include <string.h>

#include "profile/short_name.h"
#include "report/table.h"
#include "report/text.h"
#include "report/views.h"

typedef struct {
    const Selection *selection;
    const TopRequest *request;
    GArray *lines;
} TopView;

static const struct {
    const char *title;
    Metric metric;
} columns[] = {
    { "CPU", METRIC_CPU },
    { "ALLOCS/S", METRIC_ALLOC_OBJECTS },
    { "BYTES/S", METRIC_ALLOC_SPACE },
    { "LIVE", METRIC_INUSE_SPACE },
};

static void clear_line(void *line)
{
    g_free(((TopLine *)line)->text);
    g_free(((TopLine *)line)->target.function);
}

/* Titles are padded so that the columns stay put as the figures change. */
static Table *start_table(const TopView *view, const char *subject)
{
    Table *table = table_new();

    for (size_t i = 0; i < G_N_ELEMENTS(columns); i++) {
        g_autofree char *title = g_strdup_printf(
            "%*s%s%s", 8 - (int)strlen(columns[i].title), "",
            columns[i].metric == view->request->order ? "▾" : " ", columns[i].title);

        table_add_column(table, title, COLUMN_NUMBER);
    }
    table_add_column(table, subject, COLUMN_TEXT);
    table_add_spare_column(table, "MODULE", COLUMN_PATH);
    g_array_append_vals(view->lines, &(TopLine){ .kind = LINE_TITLES }, 1);
    return table;
}

static char *format_cell(const TopView *view, Metric metric, int64_t amount)
{
    const Profile *profile = view->selection->profile;
    const int64_t window = (int64_t)view->request->window;

    if (!(profile->features & metric_info(metric)->feature))
        return g_strdup("-");
    if (metric == METRIC_CPU)
        return text_share(amount, window);
    if (metric != METRIC_INUSE_SPACE)
        amount = (int64_t)((double)amount * 1e9 / (double)window + 0.5);
    return report_amount(profile, amount, metric);
}

static void add_row(const TopView *view, Table *table, const Amounts *amounts, const char *name,
                    const char *module, TopLine line)
{
    for (size_t i = 0; i < G_N_ELEMENTS(columns); i++)
        table_take(table, STYLE_PLAIN,
                   format_cell(view, columns[i].metric, amounts->of[columns[i].metric]));
    table_add(table, STYLE_PLAIN, name);
    table_add(table, STYLE_PLAIN, module);
    g_array_append_val(view->lines, line);
}

/* Gives the lines from `first` on their text, and frees the table. */
static void finish_table(const TopView *view, Table *table, guint first)
{
    g_auto(GStrv) rows = table_format(table, &(Terminal){ .width = view->request->width });

    for (guint i = first; i < view->lines->len; i++)
        g_array_index(view->lines, TopLine, i).text = g_strdup(rows[i - first]);
    table_free(table);
}

static int compare_plugins(gconstpointer a, gconstpointer b, gpointer order)
{
    const Metric metric = *(const Metric *)order;

    return compare_descending(((const PluginRow *)a)->amounts.of[metric],
                              ((const PluginRow *)b)->amounts.of[metric]);
}

static void add_plugins(const TopView *view)
{
    g_autoptr(PluginTable) plugins = plugin_table_new(view->selection);
    Table *table = start_table(view, "PLUGIN");
    Metric order = view->request->order;

    g_array_sort_with_data(plugins->rows, compare_plugins, &order);
    for (guint i = 0; i < MIN(plugins->rows->len, view->request->height / 3); i++) {
        const PluginRow *row = &g_array_index(plugins->rows, PluginRow, i);

        add_row(view, table, &row->amounts, row->name, "",
                (TopLine){ .kind = row->kind == ROW_UNSAMPLED ? LINE_PLAIN : LINE_CHOICE,
                           .is_plugin = row->kind == ROW_PLUGIN,
                           .target.charged_to = row->library + 1 });
    }
    add_row(view, table, &plugins->total, "total", "", (TopLine){ .kind = LINE_PLAIN });
    finish_table(view, table, 0);
    g_array_append_vals(view->lines, &(TopLine){ g_strdup("") }, 1);
}

static void add_functions(const TopView *view, const GArray *rows, const char *subject,
                          bool by_total)
{
    const Names *names = view->selection->names;
    const guint first = view->lines->len;
    Table *table = start_table(view, subject);

    for (guint i = 0; i < rows->len && view->lines->len < view->request->height; i++) {
        const FunctionRow *row = &g_array_index(rows, FunctionRow, i);
        const Amounts *amounts = by_total ? &row->total : &row->self;
        const Function *function = names_function(names, row->function);

        if (!amounts->of[METRIC_CPU] && !amounts->of[METRIC_ALLOC_OBJECTS] &&
            !amounts->of[METRIC_INUSE_SPACE])
            continue;

        g_autofree char *name = function_short_name(function->name);
        add_row(
            view, table, amounts, name, names_library(names, function->library)->name,
            (TopLine){ .kind = LINE_CHOICE,
                       .is_plugin = report_site_style(view->selection, row->site) == STYLE_PLUGIN,
                       .target = { view->request->place.charged_to, g_strdup(function->name) } });
    }
    if (view->lines->len == first + 1)
        add_row(view, table, &(Amounts){ 0 }, "(nothing in the last second)", "",
                (TopLine){ .kind = LINE_PLAIN });
    finish_table(view, table, first);
}

GArray *top_view_lines(const Selection *selection, const TopRequest *request)
{
    const TopPlace *place = &request->place;
    Selection narrowed = *selection;
    const TopView view = { &narrowed, request, g_array_new(false, false, sizeof(TopLine)) };
    const Ranking ranking = { request->order, request->with_callees,
                              .sees_through_wrappers = true };

    g_array_set_clear_func(view.lines, clear_line);
    narrowed.filter.charged_to = place->charged_to;
    if (!place->charged_to && !place->function)
        add_plugins(&view);

    g_autoptr(GArray) rows = place->function
                                 ? caller_table_new(&narrowed, place->function, request->order)
                                 : function_table_new(&narrowed, METRICS_ALL, ranking);
    const char *subject = request->with_callees ? "FUNCTION WITH CALLEES" : "FUNCTION";
    add_functions(&view, rows, place->function ? "CALLER" : subject,
                  place->function || request->with_callees);
    return view.lines;
}
