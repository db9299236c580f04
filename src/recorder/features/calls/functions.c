#include "recorder/features/calls/functions.h"

#include "recorder/features/probes/returns.h"

enum { MAX_PENDING_CALLS = 4096 };

typedef struct {
    TimedFunction shown;
    bool always_listed, is_listed;
    char *role; /* or NULL */
    bool is_role_written;

    /* Not yet written. */
    CallAmounts amounts;
    GHashTable *buckets; /* duration -> count */
    GArray *slow_calls;  /* FinishedCall, each with a reference to its thread */

    /* Of those written, longest first. */
    uint64_t durations[SLOW_CALLS_KEPT], run_times[SLOW_CALLS_KEPT];
} FunctionState;

struct Functions {
    Stacks *stacks;
    Emitter *emitter;
    const History *history;
    GPtrArray *all;
    GHashTable *by_number;
    Timestamp written; /* up to here */
};

static void clear_call(void *call)
{
    thread_unref(((FinishedCall *)call)->thread);
}

static void free_function(void *data)
{
    FunctionState *function = data;

    g_clear_pointer(&function->shown.last_process, process_unref);
    g_hash_table_unref(function->shown.pids);
    g_hash_table_unref(function->buckets);
    g_array_unref(function->slow_calls);
    g_free(function->role);
    g_free(function);
}

Functions *functions_new(Stacks *stacks, Emitter *emitter, const History *history)
{
    Functions *functions = g_new(Functions, 1);

    *functions =
        (Functions){ stacks, emitter, history, g_ptr_array_new_with_free_func(free_function),
                     g_hash_table_new(NULL, NULL) };
    return functions;
}

void functions_free(Functions *functions)
{
    g_hash_table_unref(functions->by_number);
    g_ptr_array_unref(functions->all);
    g_free(functions);
}

TimedFunction *functions_find(const Functions *functions, uint64_t number)
{
    return g_hash_table_lookup(functions->by_number, GSIZE_TO_POINTER(number));
}

TimedFunction *functions_get(Functions *functions, FrameId frame, bool always_listed)
{
    FunctionState *function = (FunctionState *)functions_find(functions, frame.value);

    if (!function) {
        function = g_new(FunctionState, 1);
        *function =
            (FunctionState){ { frame, stacks_get_frame(functions->stacks, frame)->module,
                               .pids = g_hash_table_new(NULL, NULL) },
                             .buckets = g_hash_table_new(NULL, NULL),
                             .slow_calls = g_array_new(false, false, sizeof(FinishedCall)) };
        g_array_set_clear_func(function->slow_calls, clear_call);
        g_ptr_array_add(functions->all, function);
        g_hash_table_insert(functions->by_number, GSIZE_TO_POINTER(frame.value), function);
    }
    function->always_listed |= always_listed;
    return &function->shown;
}

const GPtrArray *functions_all(const Functions *functions)
{
    return functions->all;
}

void function_set_role(TimedFunction *shown, const char *role)
{
    FunctionState *function = (FunctionState *)shown;

    if (g_strcmp0(function->role, role) == 0)
        return;
    g_free(function->role);
    function->role = g_strdup(role);
    function->is_role_written = false;
}

static void add_amounts(CallAmounts *sum, const CallAmounts *amounts)
{
    sum->entered += amounts->entered;
    sum->returned += amounts->returned;
    sum->total += amounts->total;
    sum->max = MAX(sum->max, amounts->max);
    sum->overruns += amounts->overruns;
    sum->normal += amounts->normal;
    sum->normal_time += amounts->normal_time;
    sum->denormal += amounts->denormal;
    sum->denormal_time += amounts->denormal_time;
}

void function_add_amounts(TimedFunction *function, const CallAmounts *amounts)
{
    add_amounts(&function->in_run, amounts);
    add_amounts(&((FunctionState *)function)->amounts, amounts);
}

void function_add_bucket(TimedFunction *function, uint64_t duration, uint64_t count)
{
    GHashTable *buckets = ((FunctionState *)function)->buckets;
    void *key = GSIZE_TO_POINTER(duration);

    count += GPOINTER_TO_SIZE(g_hash_table_lookup(buckets, key));
    g_hash_table_insert(buckets, key, GSIZE_TO_POINTER(count));
}

static int longest_first(const void *a, const void *b)
{
    const FinishedCall *one = a, *other = b;

    return (one->duration < other->duration) - (one->duration > other->duration);
}

static int longest_run_first(const void *a, const void *b)
{
    const FinishedCall *one = a, *other = b;

    return (one->run_time < other->run_time) - (one->run_time > other->run_time);
}

uint64_t function_slow_floor(const TimedFunction *function)
{
    return ((const FunctionState *)function)->run_times[SLOW_CALLS_KEPT - 1];
}

void function_add_slow_call(TimedFunction *shown, const FinishedCall *call)
{
    FunctionState *function = (FunctionState *)shown;

    if (call->duration <= function_slow_floor(shown))
        return;
    thread_ref(call->thread);
    g_array_append_vals(function->slow_calls, call, 1);
    if (function->slow_calls->len == MAX_PENDING_CALLS) {
        g_array_sort(function->slow_calls, longest_first);
        g_array_set_size(function->slow_calls, MAX_PENDING_CALLS / 8);
    }
}

/* False if the time is not among the longest. */
static bool rank(uint64_t longest[SLOW_CALLS_KEPT], uint64_t time)
{
    unsigned place = SLOW_CALLS_KEPT - 1;

    if (time <= longest[place])
        return false;
    for (; place > 0 && longest[place - 1] < time; place--)
        longest[place] = longest[place - 1];
    longest[place] = time;
    return true;
}

static void write_slow_call(Functions *functions, FrameId frame, const FinishedCall *call)
{
    Emitter *emitter = functions->emitter;
    SlowCallRecord record = { .start = emitter_time(emitter, call->start),
                              .duration = call->duration,
                              .alloc_objects = call->allocations,
                              .alloc_space = call->allocated_bytes,
                              .known = call->knows_allocations ? SLOW_KNOWS_ALLOCATIONS : 0 };
    g_autoptr(GArray) stacks = history_explain(functions->history, call->thread, call->start,
                                               call->start + call->duration, &record);

    record.frame = emitter_frame(emitter, frame);
    record.thread = emitter_thread(emitter, call->thread);
    emitter_add(emitter, &(Record){ RECORD_SLOW_CALL, .slow_call = record });
    for (guint i = 0; i < stacks->len; i++) {
        const WeightedStack *place = &g_array_index(stacks, WeightedStack, i);
        const SlowStackRecord stack = { emitter_stack(emitter, place->stack), place->weight.samples,
                                        place->weight.cpu, place->weight.wait };

        emitter_add(emitter, &(Record){ RECORD_SLOW_STACK, .slow_stack = stack });
    }
}

static void write_slow_calls(Functions *functions, FunctionState *function, Timestamp now)
{
    GArray *calls = function->slow_calls;

    for (guint i = 0; i < calls->len; i++) {
        FinishedCall *call = &g_array_index(calls, FinishedCall, i);

        call->run_time =
            call->duration - history_preempted(functions->history, call->thread, call->start,
                                               call->start + call->duration);
    }
    g_array_sort(calls, longest_run_first);
    for (guint i = 0; i < calls->len; i++) {
        const FinishedCall *call = &g_array_index(calls, FinishedCall, i);

        if (call->start + call->duration > now)
            continue;

        const bool is_long = rank(function->durations, call->duration);
        if (rank(function->run_times, call->run_time) || is_long)
            write_slow_call(functions, function->shown.frame, call);
    }
    for (guint i = calls->len; i-- > 0;) {
        const FinishedCall *call = &g_array_index(calls, FinishedCall, i);

        if (call->start + call->duration <= now)
            g_array_remove_index_fast(calls, i);
    }
}

static void write_role(Functions *functions, FunctionState *function)
{
    const FrameId frame = function->shown.frame;
    const RoleRecord record = {
        emitter_frame(functions->emitter, frame),
        function_size(function->shown.module, stacks_get_frame(functions->stacks, frame)->address),
        function->role,
    };

    emitter_add(functions->emitter, &(Record){ RECORD_ROLE, .role = record });
    function->is_role_written = true;
}

static int ascending(const void *a, const void *b)
{
    return (a > b) - (a < b);
}

static void write_amounts(Functions *functions, FunctionState *function, Timestamp now)
{
    Emitter *emitter = functions->emitter;
    const CallAmounts *amounts = &function->amounts;
    const CallsRecord record = { emitter_frame(emitter, function->shown.frame),
                                 emitter_time(emitter, functions->written),
                                 emitter_time(emitter, now),
                                 amounts->entered,
                                 (int64_t)(amounts->entered - amounts->returned),
                                 amounts->total,
                                 amounts->max,
                                 amounts->normal,
                                 amounts->normal_time,
                                 amounts->denormal,
                                 amounts->denormal_time };
    /* In order, which compresses best. */
    g_autoptr(GList) durations = g_list_sort(g_hash_table_get_keys(function->buckets), ascending);

    emitter_add(emitter, &(Record){ RECORD_CALLS, .calls = record });
    for (const GList *item = durations; item; item = item->next) {
        const CallBucketRecord bucket = { record.frame, GPOINTER_TO_SIZE(item->data),
                                          GPOINTER_TO_SIZE(
                                              g_hash_table_lookup(function->buckets, item->data)) };

        emitter_add(emitter, &(Record){ RECORD_CALL_BUCKET, .call_bucket = bucket });
    }
    g_hash_table_remove_all(function->buckets);
    function->amounts = (CallAmounts){ 0 };
    function->is_listed = true;
}

void functions_write(Functions *functions, Timestamp now)
{
    const Timestamp end = MIN(now, clock_now());

    for (guint i = 0; i < functions->all->len; i++) {
        FunctionState *function = functions->all->pdata[i];
        const CallAmounts *amounts = &function->amounts;

        if (amounts->entered || amounts->returned || amounts->total || amounts->max ||
            (function->always_listed && !function->is_listed))
            write_amounts(functions, function, end);
        if (function->is_listed && function->role && !function->is_role_written)
            write_role(functions, function);
        write_slow_calls(functions, function, now);
    }
    functions->written = end;
}

void functions_restart(Functions *functions)
{
    for (guint i = 0; i < functions->all->len; i++) {
        FunctionState *function = functions->all->pdata[i];

        function->is_listed = function->is_role_written = false;
        memset(function->durations, 0, sizeof function->durations);
        memset(function->run_times, 0, sizeof function->run_times);
    }
}

char *function_name(const Stacks *stacks, const TimedFunction *function)
{
    const Frame *frame = stacks_get_frame(stacks, function->frame);
    ImageSymbol symbol;

    if (!frame->module)
        return g_strdup(frame->name);
    if (image_symbol_at(frame->module->image, frame->address, &symbol))
        return demangle(symbol.name);

    const char *role = ((const FunctionState *)function)->role;
    return g_strdup_printf("%s%s%s+0x%" G_GINT64_MODIFIER "x", role ?: "", role ? " at " : "",
                           basename(frame->module->path), frame->address);
}
