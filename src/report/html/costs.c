#include "report/html/parts.h"

#include <string.h>

#include "profile/call_tree.h"
#include "profile/short_name.h"
#include "profile/tables.h"
#include "report/events.h"
#include "report/verdict/place.h"

enum { FLAG_IN_OWN_CODE = 1, FLAG_UNSAMPLED = 2 };

/* The page reads the set of columns that a cost has as a 32-bit signed number. */
G_STATIC_ASSERT(COLUMN_COUNT < 32);

typedef struct {
    const Page *page;
    const uint32_t *line_of_site; /* the first site of its line, which keys the tree's nodes */
    CallTree *tree;
    uint32_t previous_node, count;
    bool *has_cost; /* by thread */
} CostWriter;

static void put_cost(const Cost *cost, void *data)
{
    CostWriter *writer = data;
    const Page *page = writer->page;
    const uint32_t node = call_tree_place(writer->tree, cost, writer->line_of_site);
    int64_t columns[COLUMN_COUNT];
    int64_t present = 0;

    memcpy(columns, cost->amounts.of, sizeof cost->amounts.of);
    columns[COLUMN_OWN_PEAK] = cost->heap ? cost->heap->plugin_peak_space : 0;
    for (int column = 0; column < COLUMN_COUNT; column++)
        present |= (columns[column] != 0) << column;

    page_put_number(page, (int64_t)node - writer->previous_node);
    page_put_number(page, cost->thread);
    page_put_number(page, cost->plugin);
    page_put_number(page, cost_plugin_build(page->selection, cost));
    page_put_number(page, (cost->in_own_code ? FLAG_IN_OWN_CODE : 0) |
                              (cost_is_unsampled(page->selection, cost) ? FLAG_UNSAMPLED : 0));
    page_put_number(page, cost->slice);
    page_put_number(page, cost->slow_call);
    page_put_number(page,
                    cost->depth - 1 -
                        cost_owner_level(page->selection, cost, page->selection->filter.plugins));
    page_put_number(page, cost->depth - 1 - cost_owner_level(page->selection, cost, true));
    page_put_number(page, present);
    for (int column = 0; column < COLUMN_COUNT; column++)
        if (columns[column])
            page_put_number(page, columns[column]);
    writer->previous_node = node;
    writer->has_cost[cost->thread] = true;
    writer->count++;
}

static json_t *json_of_page_function(const Names *names, uint32_t number)
{
    const Function *function = names_function(names, number);
    g_autofree char *brief = function_short_name(function->name);

    return json_pack("[o o I]", json_of_text(brief),
                     json_of_text(strcmp(brief, function->name) == 0 ? "" : function->name),
                     (json_int_t)function->library);
}

/* A marker has words for its name, and no path. */
static json_t *json_of_file(const char *name, const char *path)
{
    return json_pack("{so so sb}", "name", json_of_text(name), "path", json_of_text(path),
                     "third_party", source_is_third_party(path));
}

/* The page numbers the functions and files that it has from 1, as they appear. */
typedef struct {
    json_t *functions, *files;
    uint32_t *function_numbers;
    GHashTable *file_numbers;
} LineWriter;

static void put_line(const Page *page, const LineWriter *writer, const SourceSite *site)
{
    const Names *names = page->selection->names;
    const uint32_t function = page->aliases ? page->aliases[site->function] : site->function;
    g_autofree char *name =
        describe_site(names, &(SourceSite){ site->file, .function = site->function });
    char *file = g_strdup(*site->file ? site->file : name);
    gsize file_number = GPOINTER_TO_SIZE(g_hash_table_lookup(writer->file_numbers, file));

    if (!writer->function_numbers[function]) {
        writer->function_numbers[function] = (uint32_t)json_array_size(writer->functions);
        json_array_append_new(writer->functions, json_of_page_function(names, function));
    }
    if (!file_number) {
        file_number = json_array_size(writer->files);
        json_array_append_new(writer->files, json_of_file(name, site->file));
    }
    g_hash_table_insert(writer->file_numbers, file, GSIZE_TO_POINTER(file_number));
    page_put_number(page, writer->function_numbers[function]);
    page_put_number(page, (int64_t)file_number);
    page_put_number(page, site->line);
    page_want_line(page, site->file, site->line);
}

/* `numbers` is 0 for a site that stands for no line of the tree. */
static void put_lines(const Page *page, const uint32_t *numbers)
{
    const Names *names = page->selection->names;
    g_autofree uint32_t *function_numbers = g_new0(uint32_t, names->functions->len);
    g_autoptr(GHashTable) files = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    const LineWriter writer = { json_pack("[[s s i]]", "all", "", 0),
                                json_pack("[o]", json_of_file("", "")), function_numbers, files };

    for (guint site = 0; site < names->sites->len; site++)
        if (numbers[site])
            put_line(page, &writer, names_site(names, site));
    json_object_set_new(page->description, "functions", writer.functions);
    json_object_set_new(page->description, "files", writer.files);
}

/* Lines are numbered in the order of their sites, so that the page breaks ties as the text does. */
static void put_tree(const Page *page, const CallTree *tree)
{
    const guint site_count = page->selection->names->sites->len;
    g_autofree uint32_t *numbers = g_new0(uint32_t, site_count);
    uint32_t line_count = 1;

    for (guint node = 1; node < tree->nodes->len; node++)
        numbers[call_tree_node(tree, node)->function] = 1;
    for (guint site = 0; site < site_count; site++)
        if (numbers[site])
            numbers[site] = line_count++;
    for (guint node = 1; node < tree->nodes->len; node++) {
        page_put_number(page, node - call_tree_node(tree, node)->parent);
        page_put_number(page, numbers[call_tree_node(tree, node)->function]);
    }
    put_lines(page, numbers);
    json_object_set_new(page->counts, "sites", json_integer(tree->nodes->len));
    json_object_set_new(page->counts, "lines", json_integer(line_count));
}

static json_t *json_of_busy_threads(const Profile *profile, const bool *has_cost)
{
    json_t *threads = json_array();

    for (guint number = 0; number < profile->threads->len; number++) {
        const ThreadRecord *thread = profile_thread(profile, number);

        if (has_cost[number])
            json_array_append_new(threads,
                                  json_pack("{sI so sI}", "number", (json_int_t)number, "name",
                                            json_take_text(describe_thread(thread)), "run",
                                            (json_int_t)profile_run_of_thread(profile, number)));
    }
    return threads;
}

void page_add_costs(const Page *page)
{
    const Selection *selection = page->selection;
    g_autofree uint32_t *line_of_site = names_find_lines(selection->names);
    g_autofree bool *has_cost = g_new0(bool, selection->profile->threads->len);
    g_autoptr(CallTree) tree = call_tree_new();
    CostWriter writer = { page, line_of_site, tree, .has_cost = has_cost };

    selection_walk(selection, METRICS_ALL, put_cost, &writer);
    put_tree(page, tree);
    json_object_set_new(page->description, "threads",
                        json_of_busy_threads(selection->profile, has_cost));
    json_object_set_new(page->counts, "costs", json_integer(writer.count));
    json_object_set_new(page->counts, "columns", json_integer(COLUMN_COUNT));
}
