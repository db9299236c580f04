#include "report/views.h"

#include "report/table.h"
#include "report/text.h"

#define LARGE_MARGIN 10 /* percentage points */

static void add_columns(Table *table)
{
    table_add_column(table, "BEFORE", COLUMN_NUMBER);
    table_add_column(table, "AFTER", COLUMN_NUMBER);
    table_add_column(table, "CHANGE", COLUMN_NUMBER);
    table_add_column(table, "", COLUMN_NUMBER);
    table_add_column(table, "", COLUMN_NUMBER);
}

static Style style_of(Change change)
{
    if (change.after == change.before)
        return STYLE_FAINT;
    return change.after > change.before ? STYLE_BAD : STYLE_GOOD;
}

static void add_difference(Table *table, Change change, Metric metric)
{
    g_autofree char *amount = text_amount(change.after - change.before, metric_info(metric)->unit);

    table_take(table, style_of(change),
               g_strconcat(change.after > change.before ? "+" : "", amount, NULL));
}

static void add_change(Table *table, const TextReport *report, Change change, Metric metric)
{
    table_take(table, STYLE_PLAIN,
               report_amount(report->selection->profile, change.before, metric));
    table_take(table, STYLE_PLAIN, report_amount(report->selection->profile, change.after, metric));
    add_difference(table, change, metric);
    if (change.before == change.after)
        table_add(table, STYLE_PLAIN, "");
    else if (!change.before || !change.after)
        table_add(table, style_of(change), change.after ? "new" : "gone");
    else
        table_take(table, style_of(change), g_strdup_printf("%+.1f%%", change_growth(change)));

    /* That of single runs is only worth its room where it is large. */
    const bool has_margin =
        change.before && change.after &&
        change.margin > (diff_is_repeated(report->selection->profile) ? 0 : LARGE_MARGIN);
    table_take(table, STYLE_FAINT,
               has_margin ? g_strdup_printf("±%.1f%%", change.margin) : g_strdup(""));
}

static void print_plugins(const TextReport *report, const Diff *diff)
{
    g_autoptr(Table) table = table_new();

    table_add_column(table, "PLUGIN", COLUMN_PATH);
    add_columns(table);
    for (guint i = 0; i < report_shown_rows(report, diff->plugins->len); i++) {
        const PluginChange *row = &g_array_index(diff->plugins, PluginChange, i);

        table_add(table, *row->name == '[' ? STYLE_PLAIN : STYLE_PLUGIN, row->name);
        add_change(table, report, row->change, diff->metric);
    }
    table_add(table, STYLE_HEADING, "Total");
    add_change(table, report, diff->total, diff->metric);

    terminal_heading(&report->terminal, "%s by plugin", metric_info(diff->metric)->title);
    table_print(table, &report->terminal);
    report_hidden_rows(report, diff->plugins->len);
    if (!diff->total.before && !diff->total.after)
        report_nothing(report, diff->metric);
}

static void print_functions(const TextReport *report, const Diff *diff)
{
    const Names *names = report->selection->names;
    g_autoptr(Table) table = table_new();
    guint count = 0;

    add_columns(table);
    table_add_spare_column(table, "WITH CALLEES", COLUMN_NUMBER);
    table_add_column(table, "FUNCTION", COLUMN_TEXT);
    table_add_spare_column(table, "MODULE", COLUMN_PATH);
    for (guint i = 0; i < diff->functions->len; i++) {
        const FunctionChange *row = &g_array_index(diff->functions, FunctionChange, i);
        const Function *function = names_function(names, row->function);

        if (row->self.before == row->self.after)
            break;
        if (count++ >= report_shown_rows(report, G_MAXUINT))
            continue;
        add_change(table, report, row->self, diff->metric);
        add_difference(table, row->total, diff->metric);
        table_take(table, STYLE_PLAIN, report_function_name(report, function->name));
        table_add(table, STYLE_FAINT, names_library(names, function->library)->name);
    }

    terminal_heading(&report->terminal, "Functions whose own cost changed");
    if (count)
        table_print(table, &report->terminal);
    else
        terminal_say(&report->terminal, STYLE_PLAIN, "  None.");
    report_hidden_rows(report, count);
}

static void print_calls(const TextReport *report, const Diff *diff)
{
    g_autoptr(Table) table = table_new();

    table_add_column(table, "FUNCTION", COLUMN_TEXT);
    table_add_column(table, "", COLUMN_TEXT);
    add_columns(table);
    for (guint i = 0; i < report_shown_rows(report, diff->calls->len); i++) {
        const CallChange *row = &g_array_index(diff->calls, CallChange, i);
        const char *name = names_function(report->selection->names, row->function)->name;

        for (Percentile each = 0; each < PERCENTILE_COUNT; each++) {
            table_take(table, STYLE_PLUGIN, report_function_name(report, each ? "" : name));
            table_add(table, STYLE_PLAIN, percentile_name(each));
            add_change(table, report, row->percentiles[each], METRIC_SLOW_TIME);
        }
    }
    terminal_heading(&report->terminal, "Duration of calls");
    table_print(table, &report->terminal);
    report_hidden_rows(report, diff->calls->len);
}

static void print_build(const TextReport *report, const char *lead, guint first,
                        const Series *total)
{
    report_run(report, lead, profile_run(report->selection->profile, first));
    if (total->runs > 1)
        terminal_say(&report->terminal, STYLE_PLAIN,
                     "  and %u more runs. Their totals have a standard deviation of %.1f%%",
                     total->runs - 1, series_noise(total));
}

void report_diff(const TextReport *report, const Diff *diff)
{
    const Profile *profile = report->selection->profile;

    print_build(report, "Before, ", 0, &diff->total.series[0]);
    print_build(report, "After, ", profile->first_after, &diff->total.series[1]);
    if (diff_is_repeated(profile))
        terminal_say(&report->terminal, STYLE_PLAIN,
                     "Figures are means of the runs; ± bounds a change with 90%% confidence.");
    report_filters(report);
    print_plugins(report, diff);
    print_functions(report, diff);
    if (diff->calls->len)
        print_calls(report, diff);
}
