/* Writes the page: the template in page/, with the profile's data in the middle. */
#include "report/exports.h"

#include "profile/diff.h"
#include "profile/range.h"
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
    const Profile *profile = selection->profile;
    const ProfileRun *second = profile_run(profile, profile->runs->len > 1);

    return json_pack("{ss ss ss si ss si si sb sb sb sb sI s[ff] ss}", "name", info->name, "title",
                     info->title, "heading", info->heading ?: "", "place", (int)info->place, "unit",
                     unit_name(info->unit), "column", (int)metric, "plugin_column",
                     metric == METRIC_PEAK_SPACE ? COLUMN_OWN_PEAK : (int)metric, "is_time",
                     metric_in(metric, METRICS_TIME), "is_of_calls", metric == METRIC_SLOW_TIME,
                     "is_exact", info->is_exact, "is_fault", metric == METRIC_LEAKED_SPACE,
                     "sample",
                     (json_int_t)(info->feature == FEATURE_HEAP ? profile->heap_sample : 0),
                     "steps", sampling_step(&profile_run(profile, 0)->record, metric),
                     sampling_step(&second->record, metric), "why_empty",
                     selection_why_empty(selection, metric));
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
    return overview;
}

static void describe_page(const Page *page, Metric first)
{
    const Selection *selection = page->selection;
    const MetricSet metrics = page->aliases ? find_comparable_metrics(page)
                                            : metrics_of_features(selection->profile->features);
    char *overhead = describe_overhead(selection);
    char *allocators = describe_allocators(selection->profile);

    if (filter_has_range(&selection->filter))
        add_note(page, describe_range_scope(selection));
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
    page_add_costs(page);
    page_add_timeline(page);
    page_add_calls(page);
}

/* With no "<" in it, no name can end the script element that holds the JSON. */
static int write_without_markup(const char *text, size_t size, void *out)
{
    for (size_t i = 0; i < size; i++)
        (void)(text[i] == '<' ? fputs_unlocked("\\u003c", out) : putc_unlocked(text[i], out));
    return 0;
}

void export_page(const Selection *whole, Metric metric, const PageOptions *options, FILE *out)
{
    const Selection selection = options->compares ? *whole : selection_without_overhead(whole);
    g_autoptr(Verdict) own =
        options->verdict || options->compares ? NULL : selection_verdict(whole);
    const Verdict *verdict = options->verdict ?: own;
    g_autofree uint32_t *aliases = options->compares ? diff_pair_functions(whole) : NULL;
    g_autofree int64_t *shifts = page_find_time_shifts(whole->profile);
    g_autoptr(json_t) description = json_pack("{s{} s[]}", "counts", "notes");
    g_autoptr(GHashTable) wanted_lines =
        g_hash_table_new_full(g_str_hash, g_str_equal, g_free, (GDestroyNotify)g_array_unref);
    const Page page = { .selection = &selection,
                        .options = options,
                        .time_shifts = shifts,
                        .aliases = aliases,
                        .description = description,
                        .counts = json_object_get(description, "counts"),
                        .numbers = gzip_new(),
                        .wanted_lines = wanted_lines };

    describe_page(&page, metric);
    if (verdict)
        json_object_set_new(description, "verdict", json_of_verdict(verdict));
    page_add_frames(&page, description);
    page_add_sources(&page);

    g_autoptr(GBytes) numbers = gzip_finish(page.numbers);
    g_autofree char *encoded =
        g_base64_encode(g_bytes_get_data(numbers, NULL), g_bytes_get_size(numbers));
    json_object_set_new(description, "numbers", json_string_nocheck(encoded));
    (void)fputs(page_before_data, out);
    (void)json_dump_callback(description, write_without_markup, out, JSON_COMPACT);
    (void)fputs(page_after_data, out);
}

void export_html(const Selection *selection, Metric metric, FILE *out)
{
    export_page(selection, metric, &(PageOptions){ 0 }, out);
}
