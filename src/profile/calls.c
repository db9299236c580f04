#include "profile/calls.h"

#include <math.h>

#include "profile/range.h"

enum {
    OUTLIER_FACTOR = 2, /* times the median */
    /* What a preempted call loses beside the wait: to the switch, and to cold caches. */
    PREEMPTION_COST = 100000,
};

const char *percentile_name(Percentile percentile)
{
    return (const char *[]){ "p50", "p99", "p999", "max" }[percentile];
}

static void clear_row(void *data)
{
    CallRow *row = data;

    g_array_unref(row->buckets);
    g_ptr_array_unref(row->spans);
    g_ptr_array_unref(row->slowest);
    g_ptr_array_unref(row->slowest_run);
    g_ptr_array_unref(row->slow);
}

/* The key of the row that a frame counts towards, or 0 to leave it out. */
typedef uint32_t KeyFunc(const void *data, uint32_t frame);

typedef struct {
    KeyFunc *key_of;
    const void *data;
    GArray *rows;
    GHashTable *places; /* key -> 1 + an index into `rows` */
} Builder;

static CallRow *row_of(const Builder *builder, uint32_t frame)
{
    const uint32_t key = builder->key_of(builder->data, frame);
    guint place = GPOINTER_TO_UINT(g_hash_table_lookup(builder->places, GUINT_TO_POINTER(key)));

    if (key && !place) {
        const CallRow row = { key,
                              .buckets = g_array_new(false, false, sizeof(CallBucketRecord)),
                              .spans = g_ptr_array_new(),
                              .slowest = g_ptr_array_new(),
                              .slowest_run = g_ptr_array_new(),
                              .slow = g_ptr_array_new() };

        place = g_array_append_val(builder->rows, row)->len;
        g_hash_table_insert(builder->places, GUINT_TO_POINTER(key), GUINT_TO_POINTER(place));
    }
    return key ? &g_array_index(builder->rows, CallRow, place - 1) : NULL;
}

static void add_span(CallRow *row, CallsRecord *span)
{
    row->count += span->count;
    row->unfinished += (uint64_t)span->unfinished;
    row->total += span->total;
    row->percentiles[PERCENTILE_MAX] = MAX(row->percentiles[PERCENTILE_MAX], span->max);
    row->denormals.normal += span->normal;
    row->denormals.normal_time += span->normal_time;
    row->denormals.denormal += span->denormal;
    row->denormals.denormal_time += span->denormal_time;
    g_ptr_array_add(row->spans, span);
}

static int shortest_first(const void *a, const void *b)
{
    const CallBucketRecord *one = a, *other = b;

    return (one->duration > other->duration) - (one->duration < other->duration);
}

typedef uint64_t CallTime(const SlowCallRecord *call);

static uint64_t duration_of(const SlowCallRecord *call)
{
    return call->duration;
}

static uint64_t own_time_of(const SlowCallRecord *call)
{
    const uint64_t run_time = slow_call_run_time(call);

    return call->preempted ? run_time - MIN(run_time, PREEMPTION_COST) : run_time;
}

static int longest_first(const void *a, const void *b, void *time_of)
{
    const uint64_t one = ((CallTime *)time_of)(&(*(ProfileSlowCall *const *)a)->record);
    const uint64_t other = ((CallTime *)time_of)(&(*(ProfileSlowCall *const *)b)->record);

    return (one < other) - (one > other);
}

/* The least duration that this share of the calls did not exceed. */
static uint64_t find_percentile(const CallRow *row, double share)
{
    const CallBucketRecord *buckets = (const CallBucketRecord *)row->buckets->data;
    uint64_t all = 0, below = 0;

    for (guint i = 0; i < row->buckets->len; i++)
        all += buckets[i].count;
    for (guint i = 0; i < row->buckets->len; i++) {
        below += buckets[i].count;
        if ((double)below >= ceil(share * (double)all - 1e-9))
            return MIN(buckets[i].duration, row->percentiles[PERCENTILE_MAX]);
    }
    return 0;
}

static void keep_longest(GPtrArray *calls, CallTime *time_of)
{
    g_ptr_array_sort_with_data(calls, longest_first, (void *)time_of);
    g_ptr_array_set_size(calls, (int)MIN(calls->len, SLOW_CALLS_KEPT));
}

static bool find_outliers(CallRow *row, const GPtrArray *calls, CallTime *time_of)
{
    for (guint i = 0; i < calls->len; i++)
        if (time_of(&((const ProfileSlowCall *)calls->pdata[i])->record) / OUTLIER_FACTOR >=
            row->percentiles[PERCENTILE_50])
            g_ptr_array_add(row->slow, calls->pdata[i]);
    return row->slow->len;
}

static void rank_slow_calls(CallRow *row)
{
    g_ptr_array_extend(row->slowest_run, row->slowest, NULL, NULL);
    keep_longest(row->slowest, duration_of);
    keep_longest(row->slowest_run, slow_call_run_time);
    if (find_outliers(row, row->slowest_run, own_time_of))
        row->slow_cause = SLOW_OWN;
    else if (find_outliers(row, row->slowest, duration_of))
        row->slow_cause = SLOW_PREEMPTED;
    else
        g_ptr_array_extend(row->slow, row->slowest, NULL, NULL);
}

static void finish_row(CallRow *row)
{
    static const double shares[PERCENTILE_MAX] = { 0.5, 0.99, 0.999 };

    g_array_sort(row->buckets, shortest_first);
    for (Percentile each = 0; each < PERCENTILE_MAX; each++)
        row->percentiles[each] = find_percentile(row, shares[each]);
    rank_slow_calls(row);
    /* A rotated file can see the return of a call that began in the one before. */
    if ((int64_t)row->unfinished < 0)
        row->unfinished = 0;
}

static int by_total(const void *a, const void *b)
{
    return compare_descending((int64_t)((const CallRow *)a)->total,
                              (int64_t)((const CallRow *)b)->total);
}

static GArray *build(const Profile *profile, KeyFunc *key_of, const void *data)
{
    g_autoptr(GHashTable) places = g_hash_table_new(NULL, NULL);
    const Builder builder = { key_of, data, g_array_new(false, false, sizeof(CallRow)), places };
    CallRow *row;

    g_array_set_clear_func(builder.rows, clear_row);
    for (guint i = 0; i < profile->calls->len; i++) {
        CallsRecord *span = &g_array_index(profile->calls, CallsRecord, i);

        if ((row = row_of(&builder, span->frame)))
            add_span(row, span);
    }
    for (guint i = 0; i < profile->call_buckets->len; i++) {
        const CallBucketRecord *bucket = &g_array_index(profile->call_buckets, CallBucketRecord, i);

        if ((row = row_of(&builder, bucket->frame)))
            g_array_append_vals(row->buckets, bucket, 1);
    }
    for (guint i = 0; i < profile->slow_calls->len; i++) {
        ProfileSlowCall *call = &g_array_index(profile->slow_calls, ProfileSlowCall, i);

        if ((row = row_of(&builder, call->record.frame)))
            g_ptr_array_add(row->slowest, call);
    }
    for (guint i = 0; builder.rows->data && i < builder.rows->len; i++)
        finish_row(&g_array_index(builder.rows, CallRow, i));
    g_array_sort(builder.rows, by_total);
    return builder.rows;
}

static uint32_t function_if_selected(const void *data, uint32_t frame)
{
    const Selection *selection = data;
    const Filter *filter = &selection->filter;
    const uint32_t module = profile_frame(selection->profile, frame)->module;
    const uint32_t function = names_outermost_function(selection->names, frame);

    if ((filter->plugins && module && !selection->members[module].plugin) ||
        (filter->function && !(selection->functions && selection->functions[function])) ||
        (filter->run && filter->run != profile_run_of_frame(selection->profile, frame) + 1))
        return 0;
    return function;
}

static void filter_calls(const Selection *selection, const CallRow *row, GPtrArray *calls)
{
    const uint64_t least =
        row->slow_cause == SLOW_NONE ? 0 : OUTLIER_FACTOR * row->percentiles[PERCENTILE_50];

    for (guint i = calls->len; i-- > 0;) {
        const SlowCallRecord *call = &((const ProfileSlowCall *)calls->pdata[i])->record;

        if (call->duration < least || !selection->threads[call->thread] ||
            !range_keeps_call(&selection->filter, call))
            g_ptr_array_remove_index(calls, i);
    }
}

/* Whether a call stands out is decided first, so that no filter makes an ordinary call slow. */
GArray *call_table_new(const Selection *selection)
{
    GArray *rows = build(selection->profile, function_if_selected, selection);
    const bool has_filter = selection->filter.threads || filter_has_range(&selection->filter);

    for (guint i = 0; has_filter && i < rows->len; i++) {
        const CallRow *row = &g_array_index(rows, CallRow, i);

        filter_calls(selection, row, row->slowest);
        filter_calls(selection, row, row->slowest_run);
        filter_calls(selection, row, row->slow);
    }
    return rows;
}

double call_row_denormal_factor(const CallRow *row)
{
    const Denormals *calls = &row->denormals;

    return calls->denormal && calls->normal_time
               ? (double)calls->denormal_time * (double)calls->normal /
                     ((double)calls->normal_time * (double)calls->denormal)
               : 0;
}

static uint32_t frame_if_of_run(const void *run, uint32_t frame)
{
    return frame >= ((const ProfileRun *)run)->first_frame ? frame : 0;
}

static void add_stacks(Profile *profile, const ProfileSlowCall *call)
{
    const uint32_t number = profile_slow_call_number(profile, call);

    for (uint32_t i = 0; i < call->stack_count; i++) {
        const SlowStackRecord *place =
            &g_array_index(profile->slow_stacks, SlowStackRecord, call->first_stack + i);
        const ProfileCpu cpu = { { call->record.thread, place->stack, 0, place->cpu, place->wait },
                                 .slow_call = number };

        g_array_append_val(profile->cpu, cpu);
    }
}

void calls_add_slow_time(Profile *profile, uint32_t run)
{
    g_autoptr(GArray) rows = build(profile, frame_if_of_run, profile_run(profile, run));

    for (guint i = 0; i < rows->len; i++) {
        const CallRow *row = &g_array_index(rows, CallRow, i);

        for (guint call = row->slow->len; call-- > 0;)
            add_stacks(profile, row->slow->pdata[call]);
    }
}

/* The name that it would have had serves as its symbol, so patterns match either. */
static void name_by_role(Profile *profile, uint32_t run, const RoleRecord *role)
{
    const ProfileFrame entry = *profile_frame(profile, role->frame);
    g_autofree char *place = g_strdup_printf(
        "%s+0x%" G_GINT64_MODIFIER "x", profile_module(profile, entry.module)->name, entry.address);
    g_autofree char *name = g_strdup_printf("%s at %s", role->text, place);
    const ProfileSource source = { profile_intern(profile, name), profile_intern(profile, place),
                                   profile_intern(profile, "") };

    for (uint32_t number = profile_run(profile, run)->first_frame; number < profile->frames->len;
         number++) {
        const ProfileFrame *frame = profile_frame(profile, number);

        if (frame->module == entry.module && frame->address - entry.address < MAX(role->size, 1) &&
            !frame->source_count)
            profile_name_frame(profile, number, &source);
    }
}

void calls_name_by_roles(Profile *profile, uint32_t run, const GArray *roles)
{
    for (guint i = roles->len; i-- > 0;)
        name_by_role(profile, run, &g_array_index(roles, RoleRecord, i));
}
