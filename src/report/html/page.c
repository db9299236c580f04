/* Writes the page: the template in page/, with the profile's data in the middle. */
#include "report/exports.h"

#include "profile/diff.h"
#include "report/events.h"
#include "report/html/parts.h"
#include "report/page/page_template.h"
#include "report/verdict/formats.h"

static json_t *json_of_libraries(const Selection *selection)
{
    const Profile *profile = selection->profile;
    const Names *names = selection->names;
    g_autofree uint32_t *modules = g_new0(uint32_t, names->libraries->len);
    json_t *libraries = json_array();

    /* A library that is a plugin's own in any of its loads is drawn as such. */
    for (guint module = 1; module < profile->modules->len; module++)
        if (!selection->members[modules[names->library_of_module[module]]].is_own)
            modules[names->library_of_module[module]] = module;
    for (guint library = 0; library < names->libraries->len; library++) {
        const Membership member = selection->members[modules[library]];

        json_array_append_new(
            libraries,
            json_pack("{so sI sb sb}", "name", json_of_text(names_library(names, library)->name),
                      "plugin", (json_int_t)member.plugin, "own", member.is_own, "generated",
                      profile_module(profile, modules[library])->role == MODULE_GENERATED));
    }
    return libraries;
}

static json_t *json_of_metric(const Selection *selection, Metric metric)
{
    const MetricInfo *info = metric_info(metric);
    const bool is_time = metric_in(metric, METRICS_TIME);

    return json_pack(
        "{ss ss ss si ss si si sb sb sI ss}", "name", info->name, "title", info->title, "heading",
        info->heading ?: "", "place", (int)info->place, "unit", unit_name(info->unit), "column",
        (int)metric, "plugin_column", metric == METRIC_PEAK_SPACE ? COLUMN_OWN_PEAK : (int)metric,
        "is_time", is_time, "is_fault", metric == METRIC_LEAKED_SPACE, "sample",
        (json_int_t)(info->feature == FEATURE_HEAP ? selection->profile->heap_sample : 0),
        "why_empty", selection_why_empty(selection, metric));
}

static json_t *json_of_metrics(const Selection *selection, MetricSet shown)
{
    json_t *metrics = json_array();

    for (Metric metric = 0; metric < METRIC_COUNT; metric++)
        if (metric_in(metric, shown))
            json_array_append_new(metrics, json_of_metric(selection, metric));
    return metrics;
}

/* Takes `text`. */
static void add_note(const Page *page, char *text)
{
    json_array_append_new(json_object_get(page->description, "notes"), json_take_text(text));
}

static char *describe_withheld(MetricSet metrics, const char *reason)
{
    GString *text = g_string_new(NULL);

    for (Metric metric = 0; metric < METRIC_COUNT; metric++)
        if (metric_in(metric, metrics))
            g_string_append_printf(text, "%s%s",
                                   text->len ? ", " : "Not compared: ", metric_info(metric)->name);
    g_string_append_printf(text, ". %s.", reason);
    return g_string_free(text, false);
}

/* What one side did not measure would read as "new" or "gone". Says what it withholds. */
static MetricSet find_comparable_metrics(const Page *page)
{
    const Profile *profile = page->selection->profile;
    MetricSet kept = metrics_of_features(profile->features);

    for (guint i = 0; i < profile->runs->len; i++) {
        const ProfileRun *run = profile_run(profile, i);
        const MetricSet lacking = kept & ~metrics_of_features(run->record.features);
        g_autofree char *reason = g_strdup_printf("%s was recorded without that", run->path);

        if (lacking)
            add_note(page, describe_withheld(lacking, reason));
        kept &= ~lacking;
    }
    for (Metric metric = 0; metric < METRIC_COUNT && !profile_has_one_rate(profile); metric++)
        if (metric_in(metric, kept) && metric_info(metric)->depends_on_rate) {
            kept &= ~(1U << metric);
            add_note(page, describe_withheld(1U << metric,
                                             "The recordings were sampled at different rates"));
        }
    return kept;
}

/* For each timed function: the start, end, count, total and maximum of each span of time. */
static void add_call_spans(const Selection *selection, const json_t *calls)
{
    g_autoptr(GArray) rows = call_table_new(selection);

    for (guint i = 0; i < rows->len; i++) {
        const GPtrArray *records = g_array_index(rows, CallRow, i).spans;
        json_t *spans = json_array();

        for (guint j = 0; j < records->len; j++) {
            const CallsRecord *span = records->pdata[j];

            json_array_append_new(spans, json_pack("[I I I I I]", (json_int_t)span->start,
                                                   (json_int_t)span->end,
                                                   (json_int_t)span->count - span->unfinished,
                                                   (json_int_t)span->total, (json_int_t)span->max));
        }
        json_object_set_new(json_array_get(calls, i), "spans", spans);
    }
}

/* For each function that both sides have timed, its percentiles before and after. */
static json_t *json_of_call_changes(const Page *page, Metric metric)
{
    const Selection *selection = page->selection;
    const bool applies = page->aliases && selection->profile->call_buckets->len;
    g_autoptr(Diff) diff = applies ? diff_new(selection, metric) : NULL;
    json_t *changes = json_array();

    for (guint i = 0; diff && i < diff->calls->len; i++) {
        const CallChange *row = &g_array_index(diff->calls, CallChange, i);
        json_t *percentiles = json_array();

        for (Percentile each = 0; each < PERCENTILE_COUNT; each++)
            json_array_append_new(percentiles,
                                  json_pack("[I I]", (json_int_t)row->percentiles[each].before,
                                            (json_int_t)row->percentiles[each].after));
        json_array_append_new(
            changes, json_pack("{so so}", "function",
                               json_of_text(names_function(selection->names, row->function)->name),
                               "percentiles", percentiles));
    }
    return changes;
}

/* What `report --json` has, with the side of each recording and the recording of each ending. */
static json_t *json_of_page_overview(const Page *page)
{
    const Profile *profile = page->selection->profile;
    json_t *overview = json_of_overview(page->selection);
    size_t told = 0;

    for (guint run = 0; run < profile->runs->len; run++)
        json_object_set_new(json_array_get(json_object_get(overview, "recordings"), run),
                            "is_before", json_boolean(page->aliases && run < profile->first_after));
    for (guint i = 0; i < profile->exits->len; i++) {
        const ExitRecord *ending = &g_array_index(profile->exits, ExitRecord, i);

        if (ending_is_notable(profile, ending))
            json_object_set_new(json_array_get(json_object_get(overview, "endings"), told++), "run",
                                json_integer(profile_run_of_process(profile, ending->process)));
    }
    add_call_spans(page->selection, json_object_get(overview, "calls"));
    return overview;
}

static void describe_page(const Page *page, Metric first)
{
    const Selection *selection = page->selection;
    const MetricSet metrics = page->aliases ? find_comparable_metrics(page)
                                            : metrics_of_features(selection->profile->features);
    char *overhead = describe_overhead(selection);
    char *allocators = describe_allocators(selection->profile);

    if (overhead)
        add_note(page, overhead);
    if (allocators)
        add_note(page, allocators);
    json_object_update_new(page->description,
                           json_pack("{so sb ss so so so}", "overview", json_of_page_overview(page),
                                     "compares", page->aliases != NULL, "metric",
                                     metric_info(first)->name, "metrics",
                                     json_of_metrics(selection, metrics | 1U << first), "filter",
                                     json_take_text(describe_filter(selection)), "libraries",
                                     json_of_libraries(selection)));
    json_object_set_new(page->description, "call_changes", json_of_call_changes(page, first));
    page_add_costs(page);
    page_add_timeline(page);
}

/* With no "<" in it, no name can end the script element that holds the JSON. */
static int write_without_markup(const char *text, size_t size, void *out)
{
    for (size_t i = 0; i < size; i++)
        (void)(text[i] == '<' ? fputs_unlocked("\\u003c", out) : putc_unlocked(text[i], out));
    return 0;
}

/* `verdict` and `aliases` may be NULL. */
static void write_page(const Selection *whole, Metric metric, const Verdict *verdict,
                       const uint32_t *aliases, FILE *out)
{
    const Selection selection = selection_without_overhead(whole);
    g_autoptr(json_t) description = json_pack("{s{} s[]}", "counts", "notes");
    const Page page = { &selection, aliases, description, json_object_get(description, "counts"),
                        gzip_new() };

    describe_page(&page, metric);

    g_autoptr(GBytes) numbers = gzip_finish(page.numbers);
    g_autofree char *encoded =
        g_base64_encode(g_bytes_get_data(numbers, NULL), g_bytes_get_size(numbers));
    if (verdict)
        json_object_set_new(description, "verdict", json_of_verdict(verdict));
    json_object_set_new(description, "numbers", json_string_nocheck(encoded));
    (void)fputs(page_before_data, out);
    (void)json_dump_callback(description, write_without_markup, out, JSON_COMPACT);
    (void)fputs(page_after_data, out);
}

void export_html(const Selection *selection, Metric metric, FILE *out)
{
    g_autoptr(Verdict) verdict = selection_verdict(selection);

    write_page(selection, metric, verdict, NULL, out);
}

void export_html_of_verdict(const Selection *selection, Metric metric, const Verdict *verdict,
                            FILE *out)
{
    write_page(selection, metric, verdict, NULL, out);
}

void export_html_diff(const Selection *selection, Metric metric, FILE *out)
{
    g_autofree uint32_t *aliases = diff_pair_functions(selection);

    write_page(selection, metric, NULL, aliases, out);
}
