#include "recorder/features/unload/leaks/growth.h"

#include "recorder/features/unload/leaks/exemptions.h"
#include "recorder/features/unload/leaks/trend.h"
#include "recorder/features/unload/origin.h"

/* Fewer new peaks than this are a warm-up. A buffer that doubles has few, and is large. */
enum { MIN_RISES = 32, MIN_RISES_IF_LARGE = 10, LARGE_BYTES = 64 << 10 };

/* What seems to be one call may be a loop of the host's, or may build a table or a pool of threads.
 * So it must rise further. */
enum {
    MIN_RISES_IN_ONE_CALL = 100,
    MIN_BYTES_IN_ONE_CALL = 16 << 10,
    LARGE_BYTES_IN_ONE_CALL = 1 << 20
};

static const char *const nouns[GROWTH_KIND_COUNT] = {
    [GROWTH_DESCRIPTORS] = "descriptors",
    [GROWTH_HANDLES] = "handles",
    [GROWTH_THREADS] = "threads",
    [GROWTH_MAPPINGS] = "mappings",
};

/* The host's stack that most often allocates just before a place rises, by a majority vote. It
 * counts the host's requests, also those that the plugin serves from a full cache. */
typedef struct {
    StackId stack;
    unsigned votes;
    uint64_t first, last; /* its allocations at the first vote for it, and at the last rise */
} HostPace;

typedef struct {
    GrowthKind kind;
    StackId stack; /* the first whole stack that was seen */
    Amount live;
    int64_t discounted;
    Trend trend;
    HostPace pace;

    bool is_growing;  /* as judged at the exit */
    bool is_unloaded; /* and it was growing then; `blame` is set */
    Blame blame;
} GrowthPlace;

typedef struct Growth {
    struct {
        GHashTable *places;   /* the plugin's part of a stack -> GrowthPlace */
        GHashTable *by_stack; /* a whole stack -> the same GrowthPlace */
    } of[GROWTH_KIND_COUNT];
    bool has_exited;
} Growth;

static void start_check(ProcessCheck *check)
{
    check->growth = check_new_state(check, sizeof(Growth));
    for (GrowthKind kind = 0; kind < GROWTH_KIND_COUNT; kind++) {
        check->growth->of[kind].places = check_new_table(check, g_free);
        check->growth->of[kind].by_stack = check_new_table(check, NULL);
    }
}

/* A key for the frames from the leaf out to the outermost one of a plugin. */
static void *plugins_part(Stacks *stacks, StackId stack)
{
    StackId key = { 0 };

    for (; stacks_plugin(stacks, stack); stack = stacks_parent(stacks, stack))
        key = stacks_push(stacks, key, stacks_leaf(stacks, stack));
    return GUINT_TO_POINTER(key.value);
}

static GrowthPlace *find_place(const ProcessCheck *check, GrowthKind kind, StackId stack)
{
    return g_hash_table_lookup(check->growth->of[kind].by_stack, GUINT_TO_POINTER(stack.value));
}

static GrowthPlace *add_place(ProcessCheck *check, GrowthKind kind, StackId stack)
{
    void *key = plugins_part(check->context->stacks, stack);
    GrowthPlace *place = g_hash_table_lookup(check->growth->of[kind].places, key);

    if (!place) {
        place = g_new(GrowthPlace, 1);
        *place = (GrowthPlace){ kind, stack };
        g_hash_table_insert(check->growth->of[kind].places, key, place);
    }
    g_hash_table_insert(check->growth->of[kind].by_stack, GUINT_TO_POINTER(stack.value), place);
    return place;
}

static int64_t amount_of(const GrowthPlace *place)
{
    return place->live.bytes ?: place->live.objects;
}

static uint64_t allocations_at(const ProcessCheck *check, StackId stack)
{
    const HostStack *host = process_heap_host_stack(check->process->heap, stack);

    return host ? host->allocations : 0;
}

static void note_pace(const ProcessCheck *check, HostPace *pace, StackId latest)
{
    if (!pace->votes)
        *pace = (HostPace){ latest, .first = allocations_at(check, latest) };
    pace->votes += pace->stack.value == latest.value ? 1 : -1;
    pace->last = allocations_at(check, pace->stack);
}

static void add(ProcessCheck *check, GrowthKind kind, const Thread *thread, StackId stack,
                Amount amount)
{
    GrowthPlace *place = find_place(check, kind, stack) ?: add_place(check, kind, stack);

    if (place->is_unloaded)
        *place = (GrowthPlace){ kind, stack };

    const unsigned rising_calls = place->trend.rising_calls;
    place->live.objects += amount.objects;
    place->live.bytes += amount.bytes;
    if (amount_of(place) > place->trend.peak)
        trend_rise(&place->trend, amount_of(place), phases_work(check, stack));
    if (place->trend.rising_calls != rising_calls)
        note_pace(check, &place->pace, thread->latest_host_stack);
}

void growth_acquired(ProcessCheck *check, GrowthKind kind, const Thread *thread, StackId stack,
                     uint64_t bytes)
{
    if (check->growth->has_exited || !stacks_plugin(check->context->stacks, stack))
        return;
    phases_note_step(check, thread, stack);
    add(check, kind, thread, stack, (Amount){ 1, (int64_t)bytes });
}

void growth_released(ProcessCheck *check, GrowthKind kind, StackId stack, Amount amount)
{
    GrowthPlace *place = check->growth->has_exited ? NULL : find_place(check, kind, stack);

    if (place) {
        place->live.objects -= amount.objects;
        place->live.bytes -= amount.bytes;
    }
}

static void note_change(ProcessCheck *check, const Thread *thread, StackId stack, Amount change)
{
    if (change.objects < 0)
        growth_released(check, GROWTH_MEMORY, stack, (Amount){ -change.objects, -change.bytes });
    else if (!check->growth->has_exited)
        add(check, GROWTH_MEMORY, thread, stack, change);
}

static bool has_risen_enough(const GrowthPlace *place)
{
    const Trend *trend = &place->trend;
    const bool is_in_one_call = !trend_spans_calls(trend);

    if (place->kind == GROWTH_MEMORY && is_in_one_call && trend->peak < MIN_BYTES_IN_ONE_CALL)
        return false;
    if (place->kind == GROWTH_MEMORY &&
        trend->peak >= (is_in_one_call ? LARGE_BYTES_IN_ONE_CALL : LARGE_BYTES))
        return trend->rises >= MIN_RISES_IF_LARGE;
    /* Nothing needs a table of descriptors. */
    return trend->rises >=
           (is_in_one_call && place->kind != GROWTH_DESCRIPTORS && place->kind != GROWTH_HANDLES
                ? MIN_RISES_IN_ONE_CALL
                : MIN_RISES);
}

/* Whether the host served many more requests after the rise. */
static bool host_has_gone_on(const ProcessCheck *check, const GrowthPlace *place)
{
    const HostPace *pace = &place->pace;

    return pace->votes >= MIN_CALLS_OF_WORK &&
           trend_has_ended(&place->trend, pace->last - pace->first + 1,
                           allocations_at(check, pace->stack) - pace->last);
}

static bool is_growing(ProcessCheck *check, const GrowthPlace *place)
{
    return has_risen_enough(place) &&
           trend_is_rising(&place->trend, amount_of(place), phases_work(check, place->stack)) &&
           !host_has_gone_on(check, place);
}

/* What a library that stays has mapped may be its arena. */
static bool find_blame(const Unload *unload, GrowthPlace *place)
{
    const Origin origin = origin_of(unload, place->stack);

    if (origin != ORIGIN_OWN && (origin != ORIGIN_ON_BEHALF || place->kind == GROWTH_MAPPINGS))
        return false;
    place->blame = origin_blame(unload, place->stack);
    if (phases_is_start_up(unload->check, place->stack))
        place->blame.exemption = EXEMPTION_START_UP;
    else if (origin == ORIGIN_ON_BEHALF && place->kind == GROWTH_MEMORY &&
             exemptions_may_be_garbage(unload->check->context->stacks, place->stack, place->live))
        place->blame.exemption = EXEMPTION_RUNTIME_OBJECT;
    return true;
}

static bool has_left(const Unload *unload, const GrowthPlace *place)
{
    return instances_find_module(unload->instances,
                                 stacks_plugin(unload->check->context->stacks, place->stack));
}

static gboolean is_done_with(void *key G_GNUC_UNUSED, void *place, void *unload)
{
    return has_left(unload, place) && !((GrowthPlace *)place)->is_unloaded;
}

/* Other checks account for what an unloaded plugin has left. But they miss what goes with a pool
 * that the host destroys as it shuts down, so memory that has grown from call to call is followed
 * further. */
static void on_unloaded(const Unload *unload)
{
    const Growth *growth = unload->check->growth;
    GrowthPlace *place;

    FOR_EACH_VALUE(place, growth->of[GROWTH_MEMORY].places)
        if (has_left(unload, place))
            place->is_unloaded = !place->is_unloaded && trend_spans_calls(&place->trend) &&
                                 is_growing(unload->check, place) && find_blame(unload, place);
    for (GrowthKind kind = 0; kind < GROWTH_KIND_COUNT; kind++) {
        g_hash_table_foreach_remove(growth->of[kind].by_stack, is_done_with, (void *)unload);
        g_hash_table_foreach_remove(growth->of[kind].places, is_done_with, (void *)unload);
    }
}

/* Decides which places are growing. Later calls and changes have no effect, so what exit handlers
 * and destructors free still counts. */
static void on_exiting(ProcessCheck *check, ExitStage stage G_GNUC_UNUSED)
{
    Growth *growth = check->growth;
    GrowthPlace *place;

    if (growth->has_exited)
        return;
    growth->has_exited = true;
    for (GrowthKind kind = 0; kind < GROWTH_KIND_COUNT; kind++)
        FOR_EACH_VALUE(place, growth->of[kind].places)
            place->is_growing = place->is_unloaded ? amount_of(place) * 2 > place->trend.peak
                                                   : is_growing(check, place);
}

static void on_stopping(ProcessCheck *check, Ending ending)
{
    if (ending != ENDING_EXEC)
        on_exiting(check, EXIT_FINISHED);
}

static void discount(ProcessCheck *check, GrowthKind kind, StackId stack, uint64_t bytes)
{
    GrowthPlace *place = find_place(check, kind, stack);

    if (place)
        place->discounted += (int64_t)bytes;
}

void growth_discount(ProcessCheck *check, StackId stack, uint64_t bytes)
{
    discount(check, GROWTH_MEMORY, stack, bytes);
}

void growth_discount_mapping(ProcessCheck *check, StackId stack, uint64_t bytes)
{
    discount(check, GROWTH_MAPPINGS, stack, bytes);
}

bool growth_is_reported(const Unload *unload, GrowthKind kind, StackId stack)
{
    GrowthPlace *place = find_place(unload->check, kind, stack);

    return place && place->is_growing && find_blame(unload, place) && !place->blame.exemption;
}

static void write_place(ProcessCheck *check, const GrowthPlace *place)
{
    const Trend *trend = &place->trend;

    if (place->discounted >= amount_of(place) / 2)
        return;
    check_write_finding(
        check,
        &(PendingFinding){
            place->kind == GROWTH_MEMORY ? FINDING_GROWING : FINDING_PILING_UP, place->blame,
            place->stack, .count = place->live.objects, .bytes = place->live.bytes,
            .subject = trend_spans_calls(trend)
                           ? check_text(check, "%u calls into the plugin", trend->rising_calls)
                           : check_text(check, "%u steps", trend->rises),
            .detail = nouns[place->kind] });
}

/* The totals have given their discounts by now. */
static void write_places(ProcessCheck *check)
{
    g_autoptr(GHashTable) origins = g_hash_table_new(NULL, NULL);
    const Unload unload = { check, check->instances, true, clock_now(), origins };
    GrowthPlace *place;

    for (GrowthKind kind = 0; kind < GROWTH_KIND_COUNT; kind++)
        FOR_EACH_VALUE(place, check->growth->of[kind].places)
            if (place->is_growing && (place->is_unloaded || find_blame(&unload, place)))
                write_place(check, place);
}

const CheckHandlers growth_check = {
    .start = start_check,
    .heap_changed = note_change,
    .unloaded = on_unloaded,
    .exiting = on_exiting,
    .stopping = on_stopping,
    .stopped = write_places,
};
