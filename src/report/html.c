/* The page gets its names as JSON, and its bulk as a gzipped stream of numbers. page/data.js reads
 * both, and states their layout. */
#include "report/exports.h"

#include <string.h>

#include "page_template.h"
#include "profile/call_tree.h"
#include "profile/diff.h"
#include "profile/short_name.h"
#include "report/events.h"
#include "report/gzip.h"
#include "report/verdict/formats.h"

/* After the metrics: what was live at the peak of the cost's own plugin. */
enum { COLUMN_OWN_PEAK = METRIC_COUNT, COLUMN_COUNT };

typedef struct {
    const Selection *selection;
    uint32_t *aliases; /* NULL unless it compares */
    CallTree *tree;
    Gzip *numbers;
    uint32_t previous_node, cost_count;
    bool *has_cost; /* by thread */
} Page;

/* Seven bits a byte, lowest first; the sign is the lowest bit. */
static void put_number(Gzip *numbers, int64_t number)
{
    uint64_t bits = (uint64_t)number << 1 ^ (uint64_t)(number >> 63);
    uint8_t bytes[10];
    size_t size = 0;

    for (; bits >= 0x80; bits >>= 7)
        bytes[size++] = (uint8_t)(bits | 0x80);
    bytes[size++] = (uint8_t)bits;
    gzip_add(numbers, bytes, size);
}

static void put_cost(const Cost *cost, void *data)
{
    Page *page = data;
    const uint32_t node = call_tree_place(page->tree, page->selection, cost, page->aliases);
    int64_t columns[COLUMN_COUNT];
    int64_t present = 0;

    memcpy(columns, cost->amounts.of, sizeof cost->amounts.of);
    columns[COLUMN_OWN_PEAK] = cost->heap ? cost->heap->plugin_peak_space : 0;
    for (int column = 0; column < COLUMN_COUNT; column++)
        present |= (columns[column] != 0) << column;

    put_number(page->numbers, (int64_t)node - page->previous_node);
    put_number(page->numbers, cost->thread);
    put_number(page->numbers, cost->plugin);
    put_number(page->numbers, cost->slice);
    put_number(page->numbers, present);
    for (int column = 0; column < COLUMN_COUNT; column++)
        if (columns[column])
            put_number(page->numbers, columns[column]);
    page->previous_node = node;
    page->has_cost[cost->thread] = true;
    page->cost_count++;
}

/* For each function, its first site with a line, or failing that any. */
static uint32_t *find_first_sites(const Names *names)
{
    uint32_t *sites = g_new0(uint32_t, names->functions->len);

    for (guint number = 0; number < names->sites->len; number++) {
        const Site *site = names_site(names, number);
        const Site *best = names_site(names, sites[site->function]);

        if (best->function != site->function || !best->line ||
            (site->line && site->file == best->file && site->line < best->line))
            sites[site->function] = number;
    }
    return sites;
}

static json_t *json_of_page_function(const Names *names, uint32_t number, const Site *site)
{
    const Function *function = names_function(names, number);
    g_autofree char *brief = function_short_name(function->name);

    return json_pack("[o o I o]", json_of_text(brief),
                     json_of_text(strcmp(brief, function->name) == 0 ? "" : function->name),
                     (json_int_t)function->library, json_take_text(describe_site(names, site)));
}

/* Returns the functions that the tree uses, which the page numbers from 1 as they appear. */
static json_t *put_nodes(const Page *page)
{
    const Names *names = page->selection->names;
    g_autofree uint32_t *first_sites = find_first_sites(names);
    g_autofree uint32_t *numbers = g_new0(uint32_t, names->functions->len);
    json_t *functions = json_pack("[[s s i s]]", "all", "", 0, "");

    for (guint number = 1; number < page->tree->nodes->len; number++) {
        const CallNode *node = call_tree_node(page->tree, number);

        if (!numbers[node->function]) {
            numbers[node->function] = (uint32_t)json_array_size(functions);
            json_array_append_new(
                functions, json_of_page_function(names, node->function,
                                                 names_site(names, first_sites[node->function])));
        }
        put_number(page->numbers, number - node->parent);
        put_number(page->numbers, numbers[node->function]);
    }
    return functions;
}

/* On the page's timeline the recordings follow one another. Returns what to add to the times of
 * each. */
static int64_t *find_time_shifts(const Profile *profile)
{
    int64_t *shifts = g_new(int64_t, profile->runs->len);
    uint64_t end = profile_run(profile, 0)->record.begin;

    for (guint i = 0; i < profile->runs->len; i++) {
        shifts[i] = (int64_t)(end - profile_run(profile, i)->record.begin);
        end += profile_run(profile, i)->end - profile_run(profile, i)->record.begin;
    }
    return shifts;
}

static void put_slices(const Page *page, const int64_t *shifts)
{
    const Profile *profile = page->selection->profile;

    for (guint number = 1; number < profile->slices->len; number++) {
        const ProfileSlice *slice = profile_slice(profile, number);

        put_number(page->numbers, (int64_t)slice->record.start + shifts[slice->run]);
        put_number(page->numbers, (int64_t)(slice->record.end - slice->record.start));
        put_number(page->numbers, (int64_t)slice->record.heap_live);
        put_number(page->numbers, (int64_t)slice->record.heap_high);
    }
}

typedef struct {
    const Selection *selection;
    const int64_t *shifts;
    json_t *list;
} Marks;

/* Takes `text`. */
static void add_mark(const Marks *marks, const char *kind, uint32_t run, uint64_t start,
                     uint64_t end, uint32_t library, char *text)
{
    json_array_append_new(marks->list,
                          json_pack("{ss sI sI sI so}", "kind", kind, "start",
                                    (json_int_t)start + marks->shifts[run], "end",
                                    (json_int_t)end + marks->shifts[run], "library",
                                    (json_int_t)library, "text", json_take_text(text)));
}

static void add_loads(const Marks *marks, const GArray *loads, const char *kind)
{
    const Selection *selection = marks->selection;

    for (guint i = 0; i < loads->len; i++) {
        const LoadRecord *load = &g_array_index(loads, LoadRecord, i);
        const ProfileModule *module = profile_module(selection->profile, load->module);
        const uint32_t library = selection->names->library_of_module[load->module];

        if (selection->members[load->module].plugin == library)
            add_mark(marks, kind, module->run, load->time, load->time, library,
                     g_strdup_printf("%s of %s", kind, module->name));
    }
}

static json_t *json_of_marks(const Selection *selection, const int64_t *shifts)
{
    const Profile *profile = selection->profile;
    const Marks marks = { selection, shifts, json_array() };

    add_loads(&marks, profile->loads, "load");
    add_loads(&marks, profile->unloads, "unload");
    for (guint i = 0; i < profile->regions->len; i++) {
        const RegionRecord *region = &g_array_index(profile->regions, RegionRecord, i);

        add_mark(&marks, "region", profile_run_of_thread(profile, region->thread), region->start,
                 region->end, 0, g_strdup(region->name));
    }
    for (guint i = 0; i < profile->exits->len; i++) {
        const ExitRecord *ending = &g_array_index(profile->exits, ExitRecord, i);

        if (ending->ending == ENDING_SIGNALLED && ending_is_notable(profile, ending))
            add_mark(&marks, "crash", profile_run_of_process(profile, ending->process),
                     ending->time, ending->time, 0, describe_signal(ending->code));
    }
    return marks.list;
}

static json_t *json_of_libraries(const Selection *selection)
{
    const Names *names = selection->names;
    g_autofree Membership *members = g_new0(Membership, names->libraries->len);
    json_t *libraries = json_array();

    for (guint module = 1; module < selection->profile->modules->len; module++)
        if (!members[names->library_of_module[module]].is_own)
            members[names->library_of_module[module]] = selection->members[module];
    for (guint library = 0; library < names->libraries->len; library++)
        json_array_append_new(libraries,
                              json_pack("{so sI sb}", "name",
                                        json_of_text(names_library(names, library)->name), "plugin",
                                        (json_int_t)members[library].plugin, "own",
                                        members[library].is_own));
    return libraries;
}

static json_t *json_of_page_threads(const Page *page)
{
    const Profile *profile = page->selection->profile;
    json_t *threads = json_array();

    for (guint number = 1; number < profile->threads->len; number++) {
        const ThreadRecord *thread = profile_thread(profile, number);

        if (page->has_cost[number])
            json_array_append_new(threads,
                                  json_pack("{sI so sI}", "number", (json_int_t)number, "name",
                                            json_take_text(describe_thread(thread)), "run",
                                            (json_int_t)profile_run_of_thread(profile, number)));
    }
    return threads;
}

static json_t *json_of_metrics(const Selection *selection, Metric first)
{
    const MetricSet shown = metrics_of_features(selection->profile->features) | 1U << first;
    json_t *metrics = json_array();

    for (Metric metric = 0; metric < METRIC_COUNT; metric++) {
        const MetricInfo *info = metric_info(metric);

        if (metric_in(metric, shown))
            json_array_append_new(
                metrics, json_pack("{ss ss ss si sb ss ss* si}", "name", info->name, "title",
                                   info->title, "unit", unit_name(info->unit), "column",
                                   (int)metric, "is_time", metric_in(metric, METRICS_TIME),
                                   "why_empty", selection_why_empty(selection, metric), "heading",
                                   info->heading, "place", (int)info->place));
    }
    return metrics;
}

/* Fills the page's numbers on the way. */
static json_t *describe_page(Page *page, Metric metric)
{
    const Selection *selection = page->selection;
    const Profile *profile = selection->profile;
    g_autofree int64_t *shifts = find_time_shifts(profile);

    selection_walk(selection, METRICS_ALL, put_cost, page);
    json_t *functions = put_nodes(page);
    put_slices(page, shifts);

    return json_pack("{so sb ss so so so so so so sI sI s{sI sI sI si}}", "overview",
                     json_of_overview(selection), "compares", page->aliases != NULL, "metric",
                     metric_info(metric)->name, "metrics", json_of_metrics(selection, metric),
                     "filter", json_take_text(describe_filter(&selection->filter)), "libraries",
                     json_of_libraries(selection), "functions", functions, "threads",
                     json_of_page_threads(page), "marks", json_of_marks(selection, shifts), "begin",
                     (json_int_t)profile_run(profile, 0)->record.begin, "duration",
                     (json_int_t)profile_duration(profile), "counts", "costs",
                     (json_int_t)page->cost_count, "nodes", (json_int_t)page->tree->nodes->len,
                     "slices", (json_int_t)profile->slices->len, "columns", COLUMN_COUNT);
}

/* With no "<" in it, no name can end the script element that holds the JSON. */
static int write_without_markup(const char *text, size_t size, void *out)
{
    for (size_t i = 0; i < size; i++)
        (void)(text[i] == '<' ? fputs_unlocked("\\u003c", out) : putc_unlocked(text[i], out));
    return 0;
}

/* `verdict` and `aliases` may be NULL. */
static void write_page(const Selection *selection, Metric metric, const Verdict *verdict,
                       uint32_t *aliases, FILE *out)
{
    g_autoptr(CallTree) tree = call_tree_new();
    g_autofree bool *has_cost = g_new0(bool, selection->profile->threads->len);
    Page page = { selection, aliases, tree, gzip_new(), .has_cost = has_cost };
    g_autoptr(json_t) description = describe_page(&page, metric);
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
