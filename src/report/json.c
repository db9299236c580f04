#include "report/json.h"

#include <inttypes.h>

#include "profile/call_tree.h"
#include "profile/memory.h"
#include "profile/range.h"
#include "report/events.h"
#include "report/text.h"

json_t *json_of_text(const char *raw)
{
    g_autofree char *text = text_printable(raw);

    return json_string_nocheck(text);
}

json_t *json_take_text(char *raw)
{
    json_t *text = json_of_text(raw);

    g_free(raw);
    return text;
}

/* As text, since JSON's readers keep only 53 bits of a number. */
static json_t *json_of_address(uint64_t address)
{
    return json_sprintf("0x%" PRIx64, address);
}

static json_t *json_of_amounts(const Amounts *amounts, MetricSet metrics)
{
    json_t *object = json_object();

    for (Metric metric = 0; metric < METRIC_COUNT; metric++)
        if (metric_in(metric, metrics))
            json_object_set_new(object, metric_info(metric)->name,
                                json_integer(amounts->of[metric]));
    return object;
}

static json_t *with_amounts(json_t *object, const Profile *profile, const Amounts *amounts)
{
    json_object_update_new(object,
                           json_of_amounts(amounts, metrics_of_features(profile->features)));
    return object;
}

typedef struct {
    const Profile *profile;
    json_t *calls;
} StackBuilder;

static void add_call(const ProfileCall *call, void *data)
{
    const StackBuilder *builder = data;

    json_array_append_new(
        builder->calls,
        json_pack("{so so sI so so sb}", "function", json_of_text(call->function), "file",
                  json_of_text(call->file), "line", (json_int_t)call->line, "module",
                  json_of_text(profile_module(builder->profile, call->module)->name), "address",
                  json_of_address(call->address), "inlined", call->is_inlined));
}

json_t *json_of_stack(const Profile *profile, uint32_t stack)
{
    StackBuilder builder = { profile, json_array() };

    profile_foreach_call(profile, stack, add_call, &builder);
    return builder.calls;
}

json_t *json_of_blind_spots(const GArray *records)
{
    json_t *spots = json_array();

    for (guint i = 0; i < records->len; i++) {
        const BlindSpotRecord *spot = &g_array_index(records, BlindSpotRecord, i);

        json_array_append_new(spots, json_pack("{so so sI}", "kind", json_of_text(spot->kind),
                                               "message", json_of_text(spot->message), "count",
                                               (json_int_t)spot->count));
    }
    return spots;
}

static json_t *json_of_runs(const Profile *profile)
{
    json_t *runs = json_array();

    for (guint i = 0; i < profile->runs->len; i++) {
        const ProfileRun *run = profile_run(profile, i);

        json_array_append_new(
            runs, json_pack("{so so so sI sI so sI sI sI sb}", "path", json_of_text(run->path),
                            "command", json_of_text(run->record.command), "description",
                            json_take_text(describe_run(run)), "started",
                            (json_int_t)(run->record.started / 1000000000), "duration",
                            (json_int_t)(run->end - run->record.begin), "sampler",
                            json_of_text(run->record.sampler), "frequency",
                            (json_int_t)run->record.frequency, "resolution",
                            (json_int_t)run->record.resolution, "heap_sample",
                            (json_int_t)run->record.heap_sample, "complete", run->complete));
    }
    return runs;
}

static json_t *json_of_thread(const Profile *profile, uint32_t number)
{
    const ThreadRecord *thread = profile_thread(profile, number);

    return json_pack("{sI sI so}", "pid",
                     (json_int_t)profile_process(profile, thread->process)->pid, "tid",
                     (json_int_t)thread->tid, "name", json_of_text(thread->name));
}

static json_t *json_of_last_stacks(const Profile *profile, const GArray *last_stacks)
{
    json_t *threads = json_array();

    for (guint i = 0; last_stacks && i < last_stacks->len; i++) {
        const LastStackRecord *last = &g_array_index(last_stacks, LastStackRecord, i);
        json_t *thread = json_of_thread(profile, last->thread);

        json_object_set_new(thread, "stack", json_of_stack(profile, last->stack));
        json_array_append_new(threads, thread);
    }
    return threads;
}

static json_t *json_of_unloaded(const Profile *profile, const ExitRecord *ending)
{
    return json_pack(
        "{so so sI}", "path", json_of_text(profile_module(profile, ending->unloaded)->path),
        "symbol", json_of_text(ending->unloaded_symbol), "time", (json_int_t)ending->unloaded_time);
}

static json_t *json_of_ending(const Profile *profile, const ExitRecord *ending,
                              const GArray *last_stacks)
{
    static const char *const kinds[] = { "unknown", "exited", "signalled", "exec", "running" };
    const ProcessRecord *process = profile_process(profile, ending->process);

    return json_pack(
        "{sI so sb sI ss sI sb so so* so* so* so* so* so so}", "pid", (json_int_t)process->pid,
        "command", json_of_text(process->command), "is_host", process->is_host != 0, "time",
        (json_int_t)ending->time, "ending",
        kinds[ending->ending < G_N_ELEMENTS(kinds) ? ending->ending : ENDING_UNKNOWN], "code",
        (json_int_t)ending->code, "crashed", ending_is_crash(ending), "message",
        json_take_text(describe_ending(profile, ending)), "signal",
        ending->ending == ENDING_SIGNALLED ? json_take_text(describe_signal(ending->code)) : NULL,
        "address", ending->has_address ? json_of_address(ending->address) : NULL, "unloaded",
        ending->unloaded ? json_of_unloaded(profile, ending) : NULL, "dump",
        *ending->dump ? json_of_text(ending->dump) : NULL, "thread",
        ending->thread ? json_of_thread(profile, ending->thread) : NULL, "stack",
        json_of_stack(profile, ending->stack), "last_stacks",
        json_of_last_stacks(profile, last_stacks));
}

static json_t *json_of_endings(const Profile *profile)
{
    g_autoptr(GPtrArray) last_stacks = last_stacks_by_process(profile);
    json_t *endings = json_array();

    for (guint i = 0; i < profile->exits->len; i++) {
        const ExitRecord *ending = &g_array_index(profile->exits, ExitRecord, i);

        if (ending_is_notable(profile, ending))
            json_array_append_new(
                endings, json_of_ending(profile, ending, last_stacks->pdata[ending->process]));
    }
    return endings;
}

static json_t *json_of_plugin(const Selection *selection, const PluginRow *row)
{
    json_t *plugin =
        json_pack("{so so sI sI}", "name", json_of_text(row->name), "path",
                  json_of_text(names_library(selection->names, row->library)->path), "loads",
                  (json_int_t)row->loads, "unloads", (json_int_t)row->unloads);

    if (selection->profile->features & FEATURE_CPU)
        json_object_set_new(plugin, "own_cpu", json_integer(row->own_cpu));
    if (selection->profile->features & FEATURE_HEAP)
        json_object_set_new(
            plugin, "heap_measured",
            json_boolean(!profile_heap_is_unknown(selection->profile, &row->amounts)));
    return with_amounts(plugin, selection->profile, &row->amounts);
}

/* NULL without a range. */
static json_t *json_of_range(const Selection *selection)
{
    const TimeRange range = range_counted(selection);

    if (!filter_has_range(&selection->filter))
        return NULL;
    return json_pack("{sI so}", "from", (json_int_t)range.from, "to",
                     range.to ? json_integer((json_int_t)range.to) : json_null());
}

json_t *json_of_overview(const Selection *selection)
{
    const Profile *profile = selection->profile;
    g_autoptr(PluginTable) table = plugin_table_new(selection);
    json_t *plugins = json_array();
    Amounts host = { 0 };
    int64_t unsampled = 0;

    for (guint i = 0; i < table->rows->len; i++) {
        const PluginRow *row = &g_array_index(table->rows, PluginRow, i);

        if (row->kind == ROW_PLUGIN)
            json_array_append_new(plugins, json_of_plugin(selection, row));
        else if (row->kind == ROW_HOST)
            host = row->amounts;
        else
            unsampled = row->amounts.of[METRIC_CPU];
    }
    return json_pack(
        "{si sb sb so so so so sI so so so so so so so*}", "version", 1, "complete",
        profile_is_complete(profile), "heap_is_estimated", profile->heap_sample != 0, "recordings",
        json_of_runs(profile), "totals", with_amounts(json_object(), profile, &table->total),
        "plugins", plugins, "host", with_amounts(json_object(), profile, &host), "unsampled_cpu",
        (json_int_t)unsampled, "endings", json_of_endings(profile), "calls",
        json_of_calls(selection), "load_times", json_of_load_times(selection), "memory",
        json_of_growth(profile), "allocators", json_of_allocators(profile), "blind_spots",
        json_of_blind_spots(profile->blind_spots), "time", json_of_range(selection));
}

json_t *json_of_function(const Names *names, uint32_t number)
{
    const Function *function = names_function(names, number);

    return json_pack("{so so}", "function", json_of_text(function->name), "module",
                     json_of_text(names_library(names, function->library)->name));
}

/* By function, its row in the tables of the heap, which see through wrappers. */
static FunctionRow *find_requests(const Selection *selection, Metric metric)
{
    g_autoptr(GArray) rows = function_table_new(selection, METRICS_HEAP,
                                                (Ranking){ metric, .sees_through_wrappers = true });
    FunctionRow *requests = g_new0(FunctionRow, selection->names->functions->len);

    for (guint i = 0; i < rows->len; i++)
        requests[g_array_index(rows, FunctionRow, i).function] =
            g_array_index(rows, FunctionRow, i);
    return requests;
}

json_t *json_of_functions(const Selection *selection, Ranking ranking, unsigned limit)
{
    const MetricSet metrics = metrics_of_features(selection->profile->features);
    g_autoptr(GArray) rows = function_table_new(selection, METRICS_ALL, ranking);
    g_autofree FunctionRow *requests = find_requests(selection, ranking.metric);
    json_t *functions = json_array();

    for (guint i = 0; i < rows->len && (!limit || i < limit); i++) {
        const FunctionRow *row = &g_array_index(rows, FunctionRow, i);
        const FunctionRow *request = &requests[row->function];
        const SourceSite *site = names_site(
            selection->names, request->total.of[ranking.metric] ? request->site : row->site);
        json_t *function = json_of_function(selection->names, row->function);

        json_object_update_new(function,
                               json_pack("{so sI so so}", "file", json_of_text(site->file), "line",
                                         (json_int_t)site->line, "self",
                                         json_of_amounts(&row->self, metrics), "total",
                                         json_of_amounts(&row->total, metrics)));
        if (metrics & METRICS_HEAP)
            json_object_set_new(function, "requested",
                                json_of_amounts(&request->self, metrics & METRICS_HEAP));
        json_array_append_new(functions, function);
    }
    return functions;
}

json_t *json_of_threads(const Selection *selection, Metric metric)
{
    g_autoptr(GArray) rows = thread_table_new(selection, metric);
    json_t *threads = json_array();

    for (guint i = 0; i < rows->len; i++) {
        const ThreadRow *row = &g_array_index(rows, ThreadRow, i);

        json_array_append_new(threads, with_amounts(json_of_thread(selection->profile, row->thread),
                                                    selection->profile, &row->amounts));
    }
    return threads;
}

json_t *json_of_tree(const Selection *selection, Metric metric, bool of_callers, double threshold)
{
    g_autoptr(CallTree) tree = of_callers ? call_tree_of_callers(selection, metric)
                                          : call_tree_top_down(selection, metric, false);
    g_autoptr(GArray) lines = call_tree_lines(tree, threshold);
    json_t *nodes = json_array();

    for (guint i = 0; i < lines->len; i++) {
        const CallTreeLine *line = &g_array_index(lines, CallTreeLine, i);
        const CallNode *node = call_tree_node(tree, line->node);
        json_t *object = json_of_function(selection->names, node->function);

        json_object_update_new(object, json_pack("{sI sI so*}", "depth", (json_int_t)line->depth,
                                                 "total", (json_int_t)node->total, "self",
                                                 of_callers ? NULL : json_integer(node->self)));
        json_array_append_new(nodes, object);
    }
    return nodes;
}

json_t *json_of_lines(const Selection *selection, Metric metric)
{
    g_autoptr(GArray) rows = line_table_new(selection, metric, selection->functions);
    json_t *lines = json_array();

    for (guint i = 0; i < rows->len; i++) {
        const LineRow *row = &g_array_index(rows, LineRow, i);
        json_t *line = json_of_function(selection->names, row->function);

        json_object_update_new(line,
                               json_pack("{so sI sI sI}", "file", json_of_text(row->file), "line",
                                         (json_int_t)row->line, "self", (json_int_t)row->self,
                                         "total", (json_int_t)row->total));
        json_array_append_new(lines, line);
    }
    return lines;
}

static json_t *json_of_change(Change change)
{
    return json_pack("{sI sI}", "before", (json_int_t)change.before, "after",
                     (json_int_t)change.after);
}

static json_t *json_of_noise(const Change *total)
{
    const Series *before = &total->series[0], *after = &total->series[1];

    return json_pack("{si si sf sf sf}", "before_runs", before->runs, "after_runs", after->runs,
                     "before", series_noise(before), "after", series_noise(after), "margin",
                     total->margin);
}

static json_t *json_of_call_changes(const Selection *selection, const Diff *diff)
{
    json_t *calls = json_array();

    for (guint i = 0; i < diff->calls->len; i++) {
        const CallChange *row = &g_array_index(diff->calls, CallChange, i);
        json_t *call = json_of_function(selection->names, row->function);

        for (Percentile each = 0; each < PERCENTILE_COUNT; each++)
            json_object_set_new(call, percentile_name(each),
                                json_of_change(row->percentiles[each]));
        json_array_append_new(calls, call);
    }
    return calls;
}

json_t *json_of_diff(const Selection *selection, const Diff *diff)
{
    json_t *plugins = json_array();
    json_t *functions = json_array();

    for (guint i = 0; i < diff->plugins->len; i++) {
        const PluginChange *row = &g_array_index(diff->plugins, PluginChange, i);
        json_t *plugin = json_pack("{so}", "name", json_of_text(row->name));

        json_object_update_new(plugin, json_of_change(row->change));
        json_array_append_new(plugins, plugin);
    }
    for (guint i = 0; i < diff->functions->len; i++) {
        const FunctionChange *row = &g_array_index(diff->functions, FunctionChange, i);
        json_t *function = json_of_function(selection->names, row->function);

        json_object_set_new(function, "self", json_of_change(row->self));
        json_object_set_new(function, "total", json_of_change(row->total));
        json_array_append_new(functions, function);
    }
    return json_pack("{si sb ss so so so so so so so}", "version", 1, "complete",
                     profile_is_complete(selection->profile), "metric",
                     metric_info(diff->metric)->name, "recordings",
                     json_of_runs(selection->profile), "total", json_of_change(diff->total),
                     "plugins", plugins, "functions", functions, "calls",
                     json_of_call_changes(selection, diff), "noise", json_of_noise(&diff->total),
                     "blind_spots", json_of_blind_spots(selection->profile->blind_spots));
}
