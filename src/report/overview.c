#include "report/views.h"

#include "profile/memory.h"
#include "profile/short_name.h"
#include "report/events.h"
#include "report/table.h"
#include "report/text.h"

Metric report_default_metric(const Profile *profile)
{
    if (profile->features & FEATURE_WALL)
        return METRIC_WALL;
    return profile->cpu->len || !profile->heap->len ? METRIC_CPU : METRIC_ALLOC_SPACE;
}

char *report_amount(const Profile *profile, int64_t amount, Metric metric)
{
    g_autofree char *text = text_amount(amount, metric_info(metric)->unit);
    const bool is_estimate =
        profile->heap_sample && amount && metric_info(metric)->feature == FEATURE_HEAP;

    return g_strconcat(is_estimate ? "~" : "", text, NULL);
}

char *report_function_name(const TextReport *report, const char *name)
{
    return report->full_names ? g_strdup(name) : function_short_name(name);
}

Style report_site_style(const Selection *selection, uint32_t site)
{
    const uint32_t frame = names_site(selection->names, site)->frame;

    return selection->members[profile_frame(selection->profile, frame)->module].is_own
               ? STYLE_PLUGIN
               : STYLE_PLAIN;
}

void report_nothing(const TextReport *report, Metric metric)
{
    terminal_say(&report->terminal, STYLE_PLAIN, "  None: %s.",
                 selection_why_empty(report->selection, metric));
}

void report_hidden_rows(const TextReport *report, guint count)
{
    if (report_shown_rows(report, count) < count)
        terminal_say(&report->terminal, STYLE_FAINT, "  and %u more; -n 0 shows all",
                     count - report_shown_rows(report, count));
}

void report_filters(const TextReport *report)
{
    g_autofree char *description = describe_filter(report->selection);
    g_autofree char *scope = describe_range_scope(report->selection);

    if (*description)
        terminal_say(&report->terminal, STYLE_PLAIN, "Only %s.%s%s", description, *scope ? " " : "",
                     scope);

    g_autofree char *overhead = describe_overhead(report->selection);
    if (overhead)
        terminal_say(&report->terminal, STYLE_FAINT, "%s", overhead);
}

void report_run(const TextReport *report, const char *lead, const ProfileRun *run)
{
    g_autofree char *description = describe_run(run);

    terminal_say(&report->terminal, STYLE_HEADING, "%s%s: %s", lead, run->path,
                 run->record.command);
    terminal_say(&report->terminal, run->complete ? STYLE_PLAIN : STYLE_BAD, "  %s", description);
}

void report_header(const TextReport *report)
{
    const Profile *profile = report->selection->profile;
    const Terminal *terminal = &report->terminal;

    for (guint i = 0; i < report_shown_rows(report, profile->runs->len); i++)
        report_run(report, "", profile_run(profile, i));
    report_hidden_rows(report, profile->runs->len);
    if (profile->runs->len > 1)
        terminal_say(terminal, STYLE_PLAIN, "Each figure is the sum over these %u recordings.",
                     profile->runs->len);
    if (profile->heap_sample)
        terminal_say(terminal, STYLE_PLAIN,
                     "Heap figures (~) are estimates; ± bounds the bytes with 95%% confidence.");

    g_autofree char *allocators = describe_allocators(profile);
    if (allocators)
        terminal_say(terminal, STYLE_PLAIN, "%s", allocators);
    report_filters(report);
}

static void add_amount(Table *table, const TextReport *report, int64_t amount, Metric metric)
{
    table_take(table, amount ? STYLE_PLAIN : STYLE_FAINT,
               report_amount(report->selection->profile, amount, metric));
}

/* An empty cell unless the amount is an estimate of bytes, or a time that few samples stand for. */
static void add_error(Table *table, const TextReport *report, int64_t amount, Metric metric)
{
    const Profile *profile = report->selection->profile;
    const double step = sampling_step(&profile_run(profile, 0)->record, metric);
    const bool is_shown = metric_in(metric, METRICS_TIME)
                              ? sampling_error_is_large((double)amount, step)
                              : metric_info(metric)->unit == UNIT_BYTES;
    const int64_t error = heap_estimate_error(
        amount, metric_in(metric, METRICS_TIME) ? (uint64_t)step : profile->heap_sample);
    g_autofree char *share = text_share(error, amount);

    table_take(table, STYLE_FAINT,
               is_shown && error && !metric_info(metric)->is_exact ? g_strconcat("±", share, NULL)
                                                                   : g_strdup(""));
}

static void add_columns(Table *table, MetricSet metrics)
{
    Metric columns[METRIC_COUNT];

    for (unsigned i = 0, count = metric_columns(metrics, columns); i < count; i++) {
        const MetricInfo *info = metric_info(columns[i]);

        (info->is_spare ? table_add_spare_column : table_add_column)(table, info->column,
                                                                     COLUMN_NUMBER);
        if (info->has_share)
            table_add_spare_column(table, "SHARE", COLUMN_NUMBER);
        else if (metric_in(columns[i], METRICS_HEAP))
            table_add_spare_column(table, "", COLUMN_NUMBER);
    }
}

static void add_heap_cells(Table *table, const TextReport *report, MetricSet metrics,
                           const Amounts *amounts, bool is_blank)
{
    const bool is_unknown = profile_heap_is_unknown(report->selection->profile, amounts);
    Metric columns[METRIC_COUNT];

    for (unsigned i = 0, count = metric_columns(metrics & METRICS_HEAP, columns); i < count; i++) {
        const Metric metric = columns[i];

        if (is_blank)
            table_add(table, STYLE_PLAIN, "");
        else if (is_unknown && !amounts->of[metric] && metric != METRIC_MAPPED_SPACE)
            table_add(table, STYLE_FAINT, "unknown");
        else if (metric == METRIC_MAPPED_SPACE && !amounts->of[metric])
            table_add(table, STYLE_PLAIN, ""); /* so that most reports go without the column */
        else
            add_amount(table, report, amounts->of[metric], metric);
        add_error(table, report, amounts->of[metric], metric);
    }
}

static void add_time_cells(Table *table, const TextReport *report, MetricSet metrics,
                           const Amounts *amounts, const Amounts *all)
{
    Metric columns[METRIC_COUNT];

    for (unsigned i = 0, count = metric_columns(metrics & METRICS_TIME, columns); i < count; i++) {
        const Metric metric = columns[i];

        add_amount(table, report, amounts->of[metric], metric);
        if (metric_info(metric)->has_share)
            table_take(table, STYLE_PLAIN, text_share(amounts->of[metric], all->of[metric]));
    }
}

static void add_plugin(Table *table, const TextReport *report, const PluginRow *row,
                       const Amounts *all)
{
    const MetricSet metrics = metrics_of_features(report->selection->profile->features);
    const bool is_plugin = row->kind == ROW_PLUGIN;

    table_add(table, is_plugin ? STYLE_PLUGIN : STYLE_PLAIN, row->name);
    add_time_cells(table, report, metrics, &row->amounts, all);
    if (is_plugin && metric_in(METRIC_CPU, metrics)) {
        add_amount(table, report, row->own_cpu, METRIC_CPU);
        add_amount(table, report, row->amounts.of[METRIC_CPU] - row->own_cpu, METRIC_CPU);
    } else {
        table_add(table, STYLE_PLAIN, "");
        table_add(table, STYLE_PLAIN, "");
    }
    add_heap_cells(table, report, metrics, &row->amounts, row->kind == ROW_UNSAMPLED);
    table_take(table, STYLE_PLAIN, is_plugin ? text_amount(row->loads, UNIT_COUNT) : g_strdup(""));
}

void report_plugins(const TextReport *report)
{
    const MetricSet metrics = metrics_of_features(report->selection->profile->features);
    g_autoptr(PluginTable) plugins = plugin_table_new(report->selection);
    g_autoptr(Table) table = table_new();
    guint count = 0;

    table_add_column(table, "PLUGIN", COLUMN_PATH);
    add_columns(table, metrics & METRICS_TIME);
    table_add_column(table, "OWN CODE", COLUMN_NUMBER);
    table_add_column(table, "CALLEES", COLUMN_NUMBER);
    add_columns(table, metrics & METRICS_HEAP);
    table_add_column(table, "LOADS", COLUMN_NUMBER);
    for (guint i = 0; i < plugins->rows->len; i++) {
        const PluginRow *row = &g_array_index(plugins->rows, PluginRow, i);

        count += row->kind == ROW_PLUGIN;
        if (row->kind != ROW_PLUGIN || report_shown_rows(report, count) == count)
            add_plugin(table, report, row, &plugins->total);
    }

    terminal_heading(&report->terminal, "Cost by plugin");
    if (plugins->rows->len)
        table_print(table, &report->terminal);
    report_hidden_rows(report, count);
    if (!count)
        terminal_say(
            &report->terminal, STYLE_FAINT,
            "  No library came in by dlopen. --plugin GLOB makes a plugin of any library.");
}

static void add_function(Table *table, const TextReport *report, const FunctionRow *row,
                         Metric metric, int64_t all)
{
    const Selection *selection = report->selection;
    const Function *function = names_function(selection->names, row->function);
    const SourceSite *site = names_site(selection->names, row->site);

    add_amount(table, report, row->self.of[metric], metric);
    add_error(table, report, row->self.of[metric], metric);
    table_take(table, STYLE_PLAIN, text_share(row->self.of[metric], all));
    add_amount(table, report, row->total.of[metric], metric);
    if (metric == METRIC_ALLOC_SPACE) {
        const Amounts *amounts = report->by_total ? &row->total : &row->self;

        add_amount(table, report, amounts->of[METRIC_ALLOC_OBJECTS], METRIC_ALLOC_OBJECTS);
        add_amount(table, report, amounts->of[METRIC_INUSE_SPACE], METRIC_INUSE_SPACE);
    } else if (metric == METRIC_WALL) {
        add_amount(table, report, row->self.of[METRIC_CPU], METRIC_CPU);
    }
    table_take(table, report_site_style(selection, row->site),
               report_function_name(report, function->name));
    table_take(table, STYLE_PLAIN, describe_site(selection->names, site));
    table_add(table, STYLE_FAINT, names_library(selection->names, function->library)->name);
}

static Table *new_function_table(Metric metric)
{
    Table *table = table_new();

    table_add_column(table, "SELF", COLUMN_NUMBER);
    table_add_column(table, "", COLUMN_NUMBER);
    table_add_column(table, "SHARE", COLUMN_NUMBER);
    table_add_column(table, "TOTAL", COLUMN_NUMBER);
    if (metric == METRIC_ALLOC_SPACE) {
        table_add_spare_column(table, "ALLOCS", COLUMN_NUMBER);
        table_add_spare_column(table, "AT END", COLUMN_NUMBER);
    } else if (metric == METRIC_WALL) {
        table_add_spare_column(table, "SELF CPU", COLUMN_NUMBER);
    }
    table_add_column(table, "FUNCTION", COLUMN_TEXT);
    table_add_column(table, "SOURCE", COLUMN_PATH);
    table_add_spare_column(table, "MODULE", COLUMN_PATH);
    return table;
}

void report_functions(const TextReport *report, Metric metric)
{
    const MetricSet kin = metric_in(metric, METRICS_TIME) ? METRICS_TIME : METRICS_HEAP;
    g_autoptr(GArray) rows =
        function_table_new(report->selection, kin,
                           (Ranking){ metric, report->by_total, .sees_through_wrappers = true });
    g_autoptr(Table) table = new_function_table(metric);
    int64_t all = 0;
    guint count = 0;

    for (guint i = 0; i < rows->len; i++) {
        const FunctionRow *row = &g_array_index(rows, FunctionRow, i);

        all += row->self.of[metric];
        count += (report->by_total ? row->total : row->self).of[metric] > 0;
    }
    for (guint i = 0; i < report_shown_rows(report, count); i++)
        add_function(table, report, &g_array_index(rows, FunctionRow, i), metric, all);

    g_autofree char *total = report_amount(report->selection->profile, all, metric);
    terminal_heading(&report->terminal, "%s by function: %s", metric_info(metric)->title, total);
    if (count)
        table_print(table, &report->terminal);
    else
        report_nothing(report, metric);
    report_hidden_rows(report, count);
}

void report_threads(const TextReport *report, Metric metric)
{
    const Profile *profile = report->selection->profile;
    const MetricSet metrics = metrics_of_features(profile->features);
    g_autoptr(GArray) rows = thread_table_new(report->selection, metric);
    g_autoptr(Table) table = table_new();
    Amounts all = { 0 };

    table_add_column(table, "PID", COLUMN_NUMBER);
    table_add_column(table, "TID", COLUMN_NUMBER);
    table_add_column(table, "THREAD", COLUMN_TEXT);
    add_columns(table, metrics);
    for (guint i = 0; i < rows->len; i++)
        amounts_add(&all, &g_array_index(rows, ThreadRow, i).amounts);
    for (guint i = 0; i < report_shown_rows(report, rows->len); i++) {
        const ThreadRow *row = &g_array_index(rows, ThreadRow, i);
        const ThreadRecord *thread = profile_thread(profile, row->thread);

        table_take(table, STYLE_PLAIN,
                   g_strdup_printf("%u", profile_process(profile, thread->process)->pid));
        table_take(table, STYLE_PLAIN, g_strdup_printf("%u", thread->tid));
        table_add(table, STYLE_PLAIN, thread->name);
        add_time_cells(table, report, metrics, &row->amounts, &all);
        add_heap_cells(table, report, metrics, &row->amounts, false);
    }

    terminal_heading(&report->terminal, "Cost by thread");
    if (rows->len)
        table_print(table, &report->terminal);
    else
        report_nothing(report, metric);
    report_hidden_rows(report, rows->len);
}
