#include "recorder/features/calls/functions.h"

typedef struct {
    TimedFunction shown;
    bool always_listed, is_listed;

    /* Not yet written. */
    CallAmounts amounts;
    GHashTable *buckets; /* duration -> count */
    GArray *slow_calls;  /* FinishedCall, each with a reference to its thread */

    uint64_t slowest[SLOW_CALLS_KEPT]; /* the durations of those written, longest first */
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
    g_hash_table_unref(function->buckets);
    g_array_unref(function->slow_calls);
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
            (FunctionState){ { frame, stacks_get_frame(functions->stacks, frame)->module },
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

static void add_amounts(CallAmounts *sum, const CallAmounts *amounts)
{
    sum->entered += amounts->entered;
    sum->returned += amounts->returned;
    sum->total += amounts->total;
    sum->max = MAX(sum->max, amounts->max);
    sum->overruns += amounts->overruns;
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

void function_add_slow_call(TimedFunction *shown, const FinishedCall *call)
{
    FunctionState *function = (FunctionState *)shown;

    if (call->duration <= function->slowest[SLOW_CALLS_KEPT - 1])
        return;
    thread_ref(call->thread);
    g_array_append_vals(function->slow_calls, call, 1);
    if (function->slow_calls->len == 4 * SLOW_CALLS_KEPT) {
        g_array_sort(function->slow_calls, longest_first);
        g_array_set_size(function->slow_calls, SLOW_CALLS_KEPT);
    }
}

/* False if the call is not among the slowest. */
static bool rank(FunctionState *function, uint64_t duration)
{
    unsigned place = SLOW_CALLS_KEPT - 1;

    if (duration <= function->slowest[place])
        return false;
    for (; place > 0 && function->slowest[place - 1] < duration; place--)
        function->slowest[place] = function->slowest[place - 1];
    function->slowest[place] = duration;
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
    g_array_sort(function->slow_calls, longest_first);
    for (guint i = 0; i < function->slow_calls->len;) {
        const FinishedCall *call = &g_array_index(function->slow_calls, FinishedCall, i);

        if (call->start + call->duration > now) {
            i++;
            continue;
        }
        if (rank(function, call->duration))
            write_slow_call(functions, function->shown.frame, call);
        g_array_remove_index(function->slow_calls, i);
    }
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
                                 amounts->max };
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
        write_slow_calls(functions, function, now);
    }
    functions->written = end;
}

void functions_restart(Functions *functions)
{
    for (guint i = 0; i < functions->all->len; i++) {
        FunctionState *function = functions->all->pdata[i];

        function->is_listed = false;
        memset(function->slowest, 0, sizeof function->slowest);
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
    return g_strdup_printf("%s+0x%" G_GINT64_MODIFIER "x", basename(frame->module->path),
                           frame->address);
}
