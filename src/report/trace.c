/* Chrome's trace format, which Perfetto opens. Its times are in microseconds. */
#include "profile/calls.h"
#include "report/exports.h"
#include "report/json.h"

typedef struct {
    const Selection *selection;
    FILE *out;
    bool has_events;
} Trace;

/* Takes `event`, which gets the time and the ids. */
static void put(Trace *trace, uint32_t process, uint32_t tid, uint64_t time, json_t *event)
{
    json_object_update_new(
        event, json_pack("{sf sI sI}", "ts", (double)time / 1000, "pid",
                         (json_int_t)profile_process(trace->selection->profile, process)->pid,
                         "tid", (json_int_t)tid));
    (void)fputs(trace->has_events ? ",\n" : "\n", trace->out);
    (void)json_dumpf(event, trace->out, JSON_COMPACT);
    json_decref(event);
    trace->has_events = true;
}

static void put_on_thread(Trace *trace, uint32_t number, uint64_t time, json_t *event)
{
    const ThreadRecord *thread = profile_thread(trace->selection->profile, number);

    if (trace->selection->threads[number])
        put(trace, thread->process, thread->tid, time, event);
    else
        json_decref(event);
}

static json_t *naming(const char *what, const char *name)
{
    return json_pack("{ss ss s{so}}", "ph", "M", "name", what, "args", "name", json_of_text(name));
}

static json_t *span(const char *category, const char *name, uint64_t duration, json_t *details)
{
    return json_pack("{ss ss so sf so*}", "ph", "X", "cat", category, "name", json_of_text(name),
                     "dur", (double)duration / 1000, "args", details);
}

static void put_names(Trace *trace)
{
    const Profile *profile = trace->selection->profile;

    for (uint32_t process = 1; process < profile->processes->len; process++)
        put(trace, process, 0, 0,
            naming("process_name", profile_process(profile, process)->command));
    for (uint32_t thread = 1; thread < profile->threads->len; thread++)
        put_on_thread(trace, thread, 0,
                      naming("thread_name", profile_thread(profile, thread)->name));
}

static void put_loads(Trace *trace, const GArray *loads, const char *verb)
{
    const Profile *profile = trace->selection->profile;

    for (guint i = 0; i < loads->len; i++) {
        const LoadRecord *load = &g_array_index(loads, LoadRecord, i);
        g_autofree char *name =
            g_strjoin(" ", verb, profile_module(profile, load->module)->name, NULL);

        if (trace->selection->members[load->module].is_own)
            put(trace, load->process, 0, load->time,
                json_pack("{ss ss so}", "ph", "i", "s", "p", "name", json_of_text(name)));
    }
}

/* Only the slowest calls are kept one by one. The others make a counter. */
static void put_calls(Trace *trace, const CallRow *row)
{
    const Profile *profile = trace->selection->profile;
    const Function *function = names_function(trace->selection->names, row->function);
    g_autofree char *title = g_strconcat(function->name, " (us)", NULL);
    uint32_t process = 0;

    for (guint i = 0; function->library && i < row->slowest->len; i++) {
        const SlowCallRecord *call = &((const ProfileSlowCall *)row->slowest->pdata[i])->record;

        process = profile_thread(profile, call->thread)->process;
        put_on_thread(
            trace, call->thread, call->start,
            span("call", function->name, call->duration,
                 json_pack("{sI sI sI sI}", "blocked_ns", (json_int_t)call->blocked, "preempted_ns",
                           (json_int_t)call->preempted, "faults", (json_int_t)call->faults,
                           "allocations", (json_int_t)call->alloc_objects)));
    }
    for (guint i = 0; process && i < row->spans->len; i++) {
        const CallsRecord *calls = row->spans->pdata[i];
        const double returned = (double)calls->count - (double)calls->unfinished;

        put(trace, process, 0, calls->start,
            json_pack("{ss so s{sf sf}}", "ph", "C", "name", json_of_text(title), "args", "mean",
                      (double)calls->total / 1000 / MAX(returned, 1), "max",
                      (double)calls->max / 1000));
    }
}

void export_trace(const Selection *selection, Metric metric, FILE *out)
{
    const Profile *profile = selection->profile;
    g_autoptr(GArray) rows = call_table_new(selection);
    Trace trace = { selection, out };

    (void)metric;
    (void)fputs("{\"displayTimeUnit\":\"ns\",\"traceEvents\":[", out);
    put_names(&trace);
    put_loads(&trace, profile->loads, "load");
    put_loads(&trace, profile->unloads, "unload");
    for (guint i = 0; i < profile->regions->len; i++) {
        const RegionRecord *region = &g_array_index(profile->regions, RegionRecord, i);

        put_on_thread(&trace, region->thread, region->start,
                      span("region", region->name, region->end - region->start, NULL));
    }
    for (guint i = 0; i < rows->len; i++)
        put_calls(&trace, &g_array_index(rows, CallRow, i));
    for (guint i = 0; i < profile->memory->len; i++) {
        const MemoryRecord *sample = &g_array_index(profile->memory, MemoryRecord, i);

        put(&trace, sample->process, 0, sample->time,
            json_pack("{ss ss s{sI}}", "ph", "C", "name", "resident", "args", "bytes",
                      (json_int_t)sample->resident));
    }
    (void)fputs("\n]}\n", out);
}
