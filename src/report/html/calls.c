/* The timed calls, with their times on the page's timeline. */
#include "report/html/parts.h"

#include "profile/diff.h"
#include "profile/short_name.h"
#include "report/events.h"

/* The start, end, count, total and maximum of each span of time. */
static json_t *json_of_spans(const Page *page, const CallRow *row)
{
    json_t *spans = json_array();

    for (guint i = 0; i < row->spans->len; i++) {
        const CallsRecord *span = row->spans->pdata[i];
        const int64_t shift =
            page->time_shifts[profile_run_of_frame(page->selection->profile, span->frame)];

        json_array_append_new(spans, json_pack("[I I I I I]", (json_int_t)span->start + shift,
                                               (json_int_t)span->end + shift,
                                               (json_int_t)span->count - span->unfinished,
                                               (json_int_t)span->total, (json_int_t)span->max));
    }
    return spans;
}

static json_t *json_if_known(const SlowCallRecord *call, SlowCallKnowledge what, uint64_t amount)
{
    return call->known & what ? json_integer((json_int_t)amount) : json_null();
}

/* Its stacks are among the page's costs. */
static json_t *json_of_slow_call(const Profile *profile, const ProfileSlowCall *slow)
{
    const SlowCallRecord *call = &slow->record;
    const uint64_t ran = call->duration - MIN(call->blocked + call->preempted, call->duration);

    return json_pack("{sI sI sI so so so so so so}", "number",
                     (json_int_t)profile_slow_call_number(profile, slow), "duration",
                     (json_int_t)call->duration, "thread", (json_int_t)call->thread, "thread_name",
                     json_take_text(describe_thread(profile_thread(profile, call->thread))), "ran",
                     json_if_known(call, SLOW_KNOWS_SWITCHES, ran), "blocked",
                     json_if_known(call, SLOW_KNOWS_SWITCHES, call->blocked), "preempted",
                     json_if_known(call, SLOW_KNOWS_SWITCHES, call->preempted), "faults",
                     json_if_known(call, SLOW_KNOWS_FAULTS, call->faults), "alloc_objects",
                     json_if_known(call, SLOW_KNOWS_ALLOCATIONS, call->alloc_objects));
}

static void extend_row(const Page *page, const CallRow *row, json_t *json)
{
    const Function *function = names_function(page->selection->names, row->function);
    json_t *slow = json_array();

    for (guint i = 0; i < row->slow->len; i++)
        json_array_append_new(slow,
                              json_of_slow_call(page->selection->profile, row->slow->pdata[i]));
    json_object_del(json, "slowest");
    json_object_del(json, "slowest_run");
    json_object_update_new(json, json_pack("{so sI so so}", "name",
                                           json_take_text(function_short_name(function->name)),
                                           "library", (json_int_t)function->library, "slow", slow,
                                           "spans", json_of_spans(page, row)));
}

/* `rows` holds 1 + the index of each function's row, or 0. */
static void put_slow_calls(const Page *page, const uint32_t *rows)
{
    const Profile *profile = page->selection->profile;

    for (uint32_t number = 1; number <= profile->slow_calls->len; number++) {
        const SlowCallRecord *call = profile_slow_call(profile, number);
        const uint32_t function = names_outermost_function(page->selection->names, call->frame);

        page_put_number(page, (int64_t)call->start +
                                  page->time_shifts[profile_run_of_frame(profile, call->frame)]);
        page_put_number(page, (int64_t)call->duration);
        page_put_number(page, (int64_t)rows[function] - 1);
    }
    json_object_set_new(page->counts, "slow_calls", json_integer(profile->slow_calls->len + 1));
}

static json_t *json_of_series(const Series *series)
{
    return json_pack("{si sf sf}", "runs", series->runs, "mean", series->mean, "variance",
                     series->runs > 1 ? series->squares / (series->runs - 1) : 0);
}

/* For each function that both sides have timed, its percentiles before and after. */
static json_t *json_of_changes(const Page *page)
{
    const Selection *selection = page->selection;
    const bool applies = page->aliases && selection->profile->call_buckets->len;
    g_autoptr(Diff) diff = applies ? diff_new(selection, METRIC_SLOW_TIME) : NULL;
    json_t *changes = json_array();

    for (guint i = 0; diff && i < diff->calls->len; i++) {
        const CallChange *row = &g_array_index(diff->calls, CallChange, i);
        const Function *function = names_function(selection->names, row->function);
        json_t *percentiles = json_array();

        for (Percentile each = 0; each < PERCENTILE_COUNT; each++)
            json_array_append_new(
                percentiles, json_pack("[o o]", json_of_series(&row->percentiles[each].series[0]),
                                       json_of_series(&row->percentiles[each].series[1])));
        json_array_append_new(
            changes,
            json_pack("{so sI so}", "function", json_take_text(function_short_name(function->name)),
                      "library", (json_int_t)function->library, "percentiles", percentiles));
    }
    return changes;
}

void page_add_calls(const Page *page)
{
    const json_t *calls = json_object_get(json_object_get(page->description, "overview"), "calls");
    g_autoptr(GArray) table = call_table_new(page->selection);
    g_autofree uint32_t *rows = g_new0(uint32_t, page->selection->names->functions->len);

    for (guint i = 0; i < table->len; i++) {
        const CallRow *row = &g_array_index(table, CallRow, i);

        rows[row->function] = i + 1;
        extend_row(page, row, json_array_get(calls, i));
    }
    put_slow_calls(page, rows);
    json_object_set_new(page->description, "call_changes", json_of_changes(page));
}
