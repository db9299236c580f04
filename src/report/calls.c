/* The timed calls, as text and as JSON. */
#include "report/calls.h"

#include "report/events.h"
#include "report/json.h"
#include "report/table.h"
#include "report/text.h"
#include "report/views.h"

enum { FUNCTIONS_EXPLAINED = 3, PLACES_SHOWN = 6 };

/* How much longer a call must take with denormal numbers for them to be worth a word. */
#define NOTABLE_FACTOR 1.5

static const SlowCallRecord *call_at(const GPtrArray *calls, guint index)
{
    return &((const ProfileSlowCall *)calls->pdata[index])->record;
}

static char *describe_preemption(const CallRow *row)
{
    uint64_t all = 0, preempted = 0;

    for (guint i = 0; i < row->slow->len; i++) {
        all += call_at(row->slow, i)->duration;
        preempted += call_at(row->slow, i)->preempted;
    }

    g_autofree char *share = text_share((int64_t)preempted, (int64_t)all);
    return g_strdup_printf(
        "For %s of their time the thread was preempted, which is not the plugin's fault.", share);
}

char *call_row_describe_slow_calls(const CallRow *row)
{
    if (!row->slow->len)
        return NULL;
    if (row->slow_cause == SLOW_PREEMPTED)
        return describe_preemption(row);
    if (row->slow_cause == SLOW_NONE)
        return row->count > 1 ? g_strdup("None took twice as long as usual.") : NULL;
    if (!row->slowest->len ||
        slow_call_run_time(call_at(row->slowest, 0)) > call_at(row->slowest, 0)->duration / 2)
        return NULL;

    g_autofree char *longest = text_duration(call_at(row->slowest, 0)->duration);
    return g_strdup_printf("These are the slowest apart from preemption. With it, calls took up to "
                           "%s: look at the host's priority.",
                           longest);
}

char *call_row_describe_denormals(const CallRow *row)
{
    const Denormals *calls = &row->denormals;
    const double factor = call_row_denormal_factor(row);

    if (!calls->denormal || (calls->normal && factor < NOTABLE_FACTOR))
        return NULL;

    g_autofree char *count = text_amount((int64_t)calls->denormal, UNIT_COUNT);
    g_autofree char *all = text_amount((int64_t)(calls->denormal + calls->normal), UNIT_COUNT);
    g_autofree char *cost =
        calls->normal ? g_strdup_printf("and took %.1f times as long as the others", factor)
                      : g_strdup("which many processors are slow at");
    return g_strdup_printf("%s of %s examined calls worked on denormal numbers, %s. Flush such "
                           "numbers to zero, or add a tiny offset to what decays.",
                           count, all, cost);
}

static void add_time(Table *table, Style style, uint64_t nanoseconds)
{
    table_take(table, nanoseconds ? style : STYLE_FAINT, text_duration(nanoseconds));
}

/* The cell is empty if the figure was not measured. */
static void add_if_known(Table *table, bool is_known, char *text)
{
    table_add(table, STYLE_PLAIN, is_known ? text : "");
    g_free(text);
}

static void print_table(const TextReport *report, const GArray *rows)
{
    static const char *const titles[] = { "CALLS", "TOTAL", "P50",       "P99",
                                          "P99.9", "MAX",   "UNFINISHED" };
    const Names *names = report->selection->names;
    g_autoptr(Table) table = table_new();

    for (size_t i = 0; i < G_N_ELEMENTS(titles); i++)
        table_add_column(table, titles[i], COLUMN_NUMBER);
    table_add_column(table, "FUNCTION", COLUMN_TEXT);
    table_add_spare_column(table, "MODULE", COLUMN_PATH);
    for (guint i = 0; i < report_shown_rows(report, rows->len); i++) {
        const CallRow *row = &g_array_index(rows, CallRow, i);
        const Function *function = names_function(names, row->function);

        table_take(table, STYLE_PLAIN, text_amount((int64_t)row->count, UNIT_COUNT));
        add_time(table, STYLE_PLAIN, row->total);
        for (Percentile each = 0; each < PERCENTILE_COUNT; each++)
            add_time(table, STYLE_PLAIN, row->percentiles[each]);
        add_if_known(table, row->unfinished, text_amount((int64_t)row->unfinished, UNIT_COUNT));
        table_take(table, STYLE_PLUGIN, report_function_name(report, function->name));
        table_add(table, STYLE_FAINT, names_library(names, function->library)->name);
    }
    table_print(table, &report->terminal);
    report_hidden_rows(report, rows->len);
}

static void print_denormals(const TextReport *report, const GArray *rows)
{
    for (guint i = 0; i < report_shown_rows(report, rows->len); i++) {
        const CallRow *row = &g_array_index(rows, CallRow, i);
        const Function *function = names_function(report->selection->names, row->function);
        g_autofree char *name = report_function_name(report, function->name);
        g_autofree char *note = call_row_describe_denormals(row);

        if (note)
            terminal_say(&report->terminal, STYLE_PLAIN, "  %s: %s", name, note);
    }
}

static void add_slow_call(Table *table, const Profile *profile, const SlowCallRecord *call)
{
    const bool knows_switches = call->known & SLOW_KNOWS_SWITCHES;
    const uint64_t off_cpu = MIN(call->blocked + call->preempted, call->duration);

    table_take(table, STYLE_PLAIN, g_strdup_printf("%.3f s", (double)call->start / 1e9));
    add_time(table, STYLE_PLAIN, call->duration);
    add_if_known(table, knows_switches, text_duration(call->duration - off_cpu));
    add_if_known(table, knows_switches && call->blocked, text_duration(call->blocked));
    add_if_known(table, knows_switches && call->preempted, text_duration(call->preempted));
    add_if_known(table, call->known & SLOW_KNOWS_FAULTS,
                 text_amount((int64_t)call->faults, UNIT_COUNT));
    add_if_known(table, call->known & SLOW_KNOWS_ALLOCATIONS,
                 text_amount((int64_t)call->alloc_objects, UNIT_COUNT));
    table_take(table, STYLE_FAINT, describe_thread(profile_thread(profile, call->thread)));
}

static void print_slowest(const TextReport *report, const CallRow *row)
{
    static const char *const titles[] = { "AT",        "TOOK",   "RAN",   "BLOCKED",
                                          "PREEMPTED", "FAULTS", "ALLOCS" };
    const guint count = row->slow->len;
    g_autoptr(Table) table = table_new();
    g_autofree char *note = call_row_describe_slow_calls(row);

    for (size_t i = 0; i < G_N_ELEMENTS(titles); i++)
        table_add_column(table, titles[i], COLUMN_NUMBER);
    table_add_spare_column(table, "THREAD", COLUMN_TEXT);
    for (guint i = 0; i < report_shown_rows(report, count); i++)
        add_slow_call(table, report->selection->profile, call_at(row->slow, i));
    table_print(table, &report->terminal);
    report_hidden_rows(report, count);
    if (note)
        terminal_say(&report->terminal, STYLE_PLAIN, "  %s", note);
}

/* The share of the slow calls that a function has, less its share of the others. */
static double excess(const FunctionRow *row, const Amounts *all)
{
    const double slow = (double)row->total.of[METRIC_SLOW_TIME];
    const double usual = MAX((double)row->total.of[METRIC_CPU] - slow, 0);

    return slow / (double)all->of[METRIC_SLOW_TIME] -
           usual / MAX((double)(all->of[METRIC_CPU] - all->of[METRIC_SLOW_TIME]), MAX(usual, 1));
}

static int by_excess(const void *a, const void *b, void *all)
{
    const double one = excess(a, all), other = excess(b, all);

    return (one < other) - (one > other);
}

typedef struct {
    const Selection *under;
    bool *is_callee; /* by function number */
} Callees;

/* Marks what was called from the timed function. Its own callers are in all of its calls alike. */
static void mark_callees(const Cost *cost, void *data)
{
    const Callees *callees = data;
    uint32_t level = 0;

    while (level < cost->depth &&
           !callees->under->functions[cost_function(callees->under, cost, level)])
        level++;
    while (++level < cost->depth)
        callees->is_callee[cost_function(callees->under, cost, level)] = true;
}

/* A timed function that ends in a jump, as wrappers do, is on none of its calls' stacks. The
 * outermost function of its library then stands for it. */
static void mark_stand_in(const Cost *cost, void *data)
{
    const Selection *under = data;
    const uint32_t library = names_function(under->names, under->timed_function)->library;
    uint32_t outermost = 0;

    for (uint32_t level = cost->depth; level-- > 0;) {
        const uint32_t function = cost_function(under, cost, level);

        if (function == under->timed_function)
            return;
        if (library && names_function(under->names, function)->library == library)
            outermost = function;
    }
    if (outermost)
        under->functions[outermost] = true;
}

/* The functions that the slow calls spent their time in, beside the ordinary calls. */
static void print_places(const TextReport *report, const CallRow *timed)
{
    const Names *names = report->selection->names;
    g_autofree bool *functions = g_new0(bool, names->functions->len);
    Selection under = *report->selection;

    under.timed_function = timed->function;

    const Selection of_its_calls = under;
    functions[timed->function] = true;
    under.functions = functions;
    selection_walk(&of_its_calls, 1U << METRIC_SLOW_TIME, mark_stand_in, &under);
    under.filter.function = names_function(names, timed->function)->name;

    const MetricSet metrics = 1U << METRIC_CPU | 1U << METRIC_SLOW_TIME;
    Amounts all = selection_total(&under, metrics);
    if (!all.of[METRIC_SLOW_TIME]) {
        if (under.profile->features & FEATURE_CALLS)
            terminal_say(&report->terminal, STYLE_FAINT,
                         "  No sample fell within them. Record with a higher -F.");
        return;
    }

    g_autoptr(GArray) rows =
        function_table_new(&under, metrics, (Ranking){ METRIC_SLOW_TIME, true });
    g_autoptr(Table) table = table_new();
    g_autofree bool *is_callee = g_new0(bool, names->functions->len);
    selection_walk(&under, 1U << METRIC_SLOW_TIME, mark_callees, &(Callees){ &under, is_callee });
    g_array_sort_with_data(rows, by_excess, &all);
    table_add_column(table, "SLOW CALLS", COLUMN_NUMBER);
    table_add_column(table, "OTHER CALLS", COLUMN_NUMBER);
    table_add_column(table, "TIME IN", COLUMN_TEXT);
    table_add_column(table, "SOURCE", COLUMN_PATH);
    table_add_spare_column(table, "MODULE", COLUMN_PATH);
    for (guint i = 0, shown = 0; i < rows->len && shown < PLACES_SHOWN; i++) {
        const FunctionRow *row = &g_array_index(rows, FunctionRow, i);
        const Function *function = names_function(names, row->function);
        const int64_t slow = row->total.of[METRIC_SLOW_TIME];
        const double share = (double)slow / (double)all.of[METRIC_SLOW_TIME];

        if (!row->self.of[METRIC_SLOW_TIME] &&
            (!is_callee[row->function] || excess(row, &all) <= 0))
            continue;
        shown++;
        table_take(table, STYLE_PLAIN, g_strdup_printf("%.1f%%", 100 * share));
        table_take(table, STYLE_PLAIN,
                   g_strdup_printf("%.1f%%", 100 * (share - excess(row, &all))));
        table_take(table, report_site_style(&under, row->site),
                   report_function_name(report, function->name));
        table_take(table, STYLE_PLAIN, describe_site(names, names_site(names, row->site)));
        table_add(table, STYLE_FAINT, names_library(names, function->library)->name);
    }
    (void)fputc('\n', report->terminal.out);
    table_print(table, &report->terminal);
}

static void explain(const TextReport *report, const CallRow *row)
{
    g_autofree char *name =
        report_function_name(report, names_function(report->selection->names, row->function)->name);
    g_autofree char *usual = text_duration(row->percentiles[PERCENTILE_50]);

    terminal_heading(&report->terminal, "The slowest calls of %s, which usually takes %s", name,
                     usual);
    print_slowest(report, row);
    print_places(report, row);
}

static int by_maximum(const void *a, const void *b)
{
    return compare_descending((int64_t)((const CallRow *)a)->percentiles[PERCENTILE_MAX],
                              (int64_t)((const CallRow *)b)->percentiles[PERCENTILE_MAX]);
}

void report_calls(const TextReport *report, bool explains)
{
    g_autoptr(GArray) rows = call_table_new(report->selection);
    const guint explained = report->limit ? MIN(rows->len, FUNCTIONS_EXPLAINED) : rows->len;

    if (!rows->len && !explains)
        return;
    terminal_heading(&report->terminal, "Duration of calls");
    if (!rows->len) {
        terminal_say(&report->terminal, STYLE_PLAIN, "  None: %s.",
                     report->selection->profile->features & FEATURE_CALLS
                         ? "no timed function matches"
                         : "calls were not timed. Record with --calls");
        return;
    }
    print_table(report, rows);
    print_denormals(report, rows);
    if (!explains) {
        terminal_say(&report->terminal, STYLE_FAINT, "  --calls shows what the slowest did");
        return;
    }
    g_array_sort(rows, by_maximum);
    for (guint i = 0; i < explained; i++)
        if (g_array_index(rows, CallRow, i).slow->len)
            explain(report, &g_array_index(rows, CallRow, i));
    if (explained < rows->len)
        terminal_say(&report->terminal, STYLE_FAINT, "  --function NAME explains another function");
}

static json_t *json_if_known(const SlowCallRecord *call, SlowCallKnowledge what, uint64_t amount)
{
    return call->known & what ? json_integer((json_int_t)amount) : json_null();
}

static json_t *json_of_slow_call(const Profile *profile, const ProfileSlowCall *slow)
{
    const SlowCallRecord *call = &slow->record;
    json_t *stacks = json_array();

    for (uint32_t i = 0; i < slow->stack_count; i++) {
        const SlowStackRecord *place =
            &g_array_index(profile->slow_stacks, SlowStackRecord, slow->first_stack + i);

        json_array_append_new(
            stacks, json_pack("{sI sI sI so}", "samples", (json_int_t)place->samples, "cpu",
                              (json_int_t)place->cpu, "blocked", (json_int_t)place->wait, "stack",
                              json_of_stack(profile, place->stack)));
    }
    return json_pack("{sI sI sI so so so so so so}", "start", (json_int_t)call->start, "duration",
                     (json_int_t)call->duration, "thread",
                     (json_int_t)profile_thread(profile, call->thread)->tid, "blocked",
                     json_if_known(call, SLOW_KNOWS_SWITCHES, call->blocked), "preempted",
                     json_if_known(call, SLOW_KNOWS_SWITCHES, call->preempted), "faults",
                     json_if_known(call, SLOW_KNOWS_FAULTS, call->faults), "alloc_objects",
                     json_if_known(call, SLOW_KNOWS_ALLOCATIONS, call->alloc_objects),
                     "alloc_space", json_if_known(call, SLOW_KNOWS_ALLOCATIONS, call->alloc_space),
                     "stacks", stacks);
}

static json_t *json_of_slow_calls(const Profile *profile, const GPtrArray *calls)
{
    json_t *json = json_array();

    for (guint i = 0; i < calls->len; i++)
        json_array_append_new(json, json_of_slow_call(profile, calls->pdata[i]));
    return json;
}

static json_t *json_of_denormals(const CallRow *row)
{
    const Denormals *calls = &row->denormals;
    const uint64_t examined = calls->normal + calls->denormal;
    const double factor = call_row_denormal_factor(row);

    return json_pack("{sI sI so}", "examined", (json_int_t)examined, "count",
                     (json_int_t)calls->denormal, "factor",
                     factor > 0 ? json_real(factor) : json_null());
}

static json_t *json_of_notes(const CallRow *row)
{
    char *notes[] = { call_row_describe_denormals(row), call_row_describe_slow_calls(row) };
    json_t *json = json_array();

    for (size_t i = 0; i < G_N_ELEMENTS(notes); i++) {
        if (notes[i])
            json_array_append_new(json, json_of_text(notes[i]));
        g_free(notes[i]);
    }
    return json;
}

static json_t *json_of_row(const Selection *selection, const CallRow *row)
{
    json_t *json = json_of_function(selection->names, row->function);
    json_t *histogram = json_array();

    for (guint i = 0; i < row->buckets->len; i++) {
        const CallBucketRecord *bucket = &g_array_index(row->buckets, CallBucketRecord, i);

        json_array_append_new(
            histogram, json_pack("[I I]", (json_int_t)bucket->duration, (json_int_t)bucket->count));
    }
    json_object_update_new(json,
                           json_pack("{sI sI sI}", "count", (json_int_t)row->count, "unfinished",
                                     (json_int_t)row->unfinished, "total", (json_int_t)row->total));
    for (Percentile each = 0; each < PERCENTILE_COUNT; each++)
        json_object_set_new(json, percentile_name(each),
                            json_integer((json_int_t)row->percentiles[each]));
    json_object_update_new(json, json_pack("{so so so so so}", "slowest",
                                           json_of_slow_calls(selection->profile, row->slowest),
                                           "slowest_run",
                                           json_of_slow_calls(selection->profile, row->slowest_run),
                                           "histogram", histogram, "denormals",
                                           json_of_denormals(row), "notes", json_of_notes(row)));
    return json;
}

json_t *json_of_calls(const Selection *selection)
{
    g_autoptr(GArray) rows = call_table_new(selection);
    json_t *calls = json_array();

    for (guint i = 0; i < rows->len; i++)
        json_array_append_new(calls, json_of_row(selection, &g_array_index(rows, CallRow, i)));
    return calls;
}
