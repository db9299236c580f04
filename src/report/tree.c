#include "report/views.h"

#include "profile/call_tree.h"
#include "report/table.h"
#include "report/text.h"

/* A chain of only children stays in one column, so that a deep stack does not run off the screen.
 * `margins[depth]` is how much of `margin` the children of the node at that depth inherit. */
typedef struct {
    GString *margin;
    GArray *margins;
} Branches;

static char *draw_branch(Branches *branches, const CallTreeLine *line, bool is_first,
                         const char *name)
{
    const bool is_only = line->depth == 0 || (is_first && line->is_last);

    g_string_truncate(branches->margin,
                      line->depth ? g_array_index(branches->margins, gsize, line->depth - 1) : 0);

    const char *fork = line->is_last ? "└ " : "├ ";
    const char *link = line->depth ? "↳ " : "";
    char *text = g_strconcat(branches->margin->str, is_only ? link : fork, name, NULL);
    if (!is_only)
        g_string_append(branches->margin, line->is_last ? "  " : "│ ");
    g_array_set_size(branches->margins, line->depth + 1);
    g_array_index(branches->margins, gsize, line->depth) = branches->margin->len;
    return text;
}

static bool *find_own_libraries(const Selection *selection)
{
    bool *is_own = g_new0(bool, selection->names->libraries->len);

    for (guint module = 1; module < selection->profile->modules->len; module++)
        is_own[selection->names->library_of_module[module]] |= selection->members[module].is_own;
    return is_own;
}

static void add_lines(Table *table, const TextReport *report, const CallTree *tree,
                      const GArray *lines, Metric metric, bool has_self)
{
    const Selection *selection = report->selection;
    g_autofree bool *is_own = find_own_libraries(selection);
    g_autoptr(GString) margin = g_string_new(NULL);
    g_autoptr(GArray) margins = g_array_new(false, false, sizeof(gsize));

    for (guint i = 0; i < lines->len; i++) {
        const CallTreeLine *line = &g_array_index(lines, CallTreeLine, i);
        const CallNode *node = call_tree_node(tree, line->node);
        const Function *function = names_function(selection->names, node->function);
        g_autofree char *name = report_function_name(report, function->name);
        const bool is_first = i == 0 || line[-1].depth < line->depth;

        table_take(table, STYLE_PLAIN, report_amount(selection->profile, node->total, metric));
        table_take(table, STYLE_PLAIN, text_share(node->total, call_tree_node(tree, 0)->total));
        table_take(table, STYLE_PLAIN,
                   has_self && node->self ? report_amount(selection->profile, node->self, metric)
                                          : g_strdup(""));
        table_take(table, is_own[function->library] ? STYLE_PLUGIN : STYLE_PLAIN,
                   draw_branch(&(Branches){ margin, margins }, line, is_first, name));
        table_add(table, STYLE_FAINT, names_library(selection->names, function->library)->name);
    }
}

static void print_tree(const TextReport *report, const CallTree *tree, Metric metric, bool has_self)
{
    const int64_t all = call_tree_node(tree, 0)->total;
    if (!all) {
        report_nothing(report, metric);
        return;
    }

    g_autoptr(GArray) lines = call_tree_lines(tree, report->threshold);
    g_autoptr(Table) table = table_new();
    table_add_column(table, "TOTAL", COLUMN_NUMBER);
    table_add_column(table, "SHARE", COLUMN_NUMBER);
    table_add_column(table, "SELF", COLUMN_NUMBER);
    table_add_column(table, "FUNCTION", COLUMN_TEXT);
    table_add_spare_column(table, "MODULE", COLUMN_PATH);
    add_lines(table, report, tree, lines, metric, has_self);
    table_print(table, &report->terminal);
    if (lines->len + 1 < tree->nodes->len)
        terminal_say(&report->terminal, STYLE_FAINT,
                     "  Calls below %g%% are left out; --threshold 0 shows all", report->threshold);
}

void report_tree(const TextReport *report, Metric metric)
{
    g_autoptr(CallTree) tree = call_tree_top_down(report->selection, metric, false);

    terminal_heading(&report->terminal, "%s, from callers to callees", metric_info(metric)->title);
    print_tree(report, tree, metric, true);
}

void report_callers(const TextReport *report, Metric metric)
{
    g_autoptr(CallTree) tree = call_tree_of_callers(report->selection, metric);

    terminal_heading(&report->terminal, "%s under %s, by its callers", metric_info(metric)->title,
                     report->selection->filter.function);
    print_tree(report, tree, metric, false);
}
