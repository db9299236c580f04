#include "recorder/features/unload/leaks/growth.h"

#include <math.h>

#include "recorder/features/unload/leaks/exemptions.h"
#include "recorder/features/unload/origin.h"
#include "recorder/features/unload/phases.h"

/* A level is a size, and the next level is larger by the fourth root of 2. */
enum { LEVELS_TO_DOUBLE = 4, LEVELS_KEPT = 16 };

/* Fewer new peaks than this are a warm-up. A buffer that doubles has few, and is large. */
enum { MIN_RISES = 32, MIN_RISES_IF_LARGE = 10, LARGE_BYTES = 64 << 10 };

/* At a steady rate, the last doubling takes two or three times as long as the one before. Far
 * longer is a cache that is nearly full; far shorter is one burst, interrupted. */
enum { MOST_SLOWDOWN = 7, MOST_SPEEDUP = 8 };

/* In nanoseconds. A shorter rise than MIN_RISE is a table being built. A host's shutdown may take
 * SHUTDOWN, and IDLE_EDGES is the idle time at both ends of a sleep that ticks cannot resolve. */
#define MIN_RISE 10e6
#define SHUTDOWN 50e6
#define IDLE_EDGES 200e6

typedef struct {
    StackId stack; /* the first whole stack that was seen */
    Amount live;
    int64_t peak, discounted;
    unsigned rises, level;
    uint64_t last_rise, idle_at_last_rise;
    uint64_t reached[LEVELS_KEPT]; /* when the peak first reached each of the latest levels */
    double rise_length;            /* in nanoseconds; set at exit, if it is growing */
} GrowthPlace;

typedef struct Growth {
    GHashTable *places;   /* the plugin's part of a stack -> GrowthPlace */
    GHashTable *by_stack; /* a whole stack -> the same GrowthPlace */
    uint64_t first_stamp, tick_stamp, idle;
    Timestamp first_time;
    uint64_t tick_cpu;
    bool has_exited;
} Growth;

static void start_check(ProcessCheck *check)
{
    check->growth = check_new_state(check, sizeof(Growth));
    *check->growth = (Growth){ check_new_table(check, g_free), check_new_table(check, NULL) };
}

static uint64_t stamp_now(const ProcessCheck *check)
{
    return wire_stamp(check->context->shared->tsc);
}

/* A key for the frames from the leaf out to the outermost one of a plugin. */
static StackId plugins_part(Stacks *stacks, StackId stack)
{
    StackId key = { 0 };

    for (; stacks_plugin(stacks, stack); stack = stacks_parent(stacks, stack))
        key = stacks_push(stacks, key, stacks_leaf(stacks, stack));
    return key;
}

static GrowthPlace *add_place(ProcessCheck *check, StackId stack)
{
    Growth *growth = check->growth;
    void *key = GUINT_TO_POINTER(plugins_part(check->context->stacks, stack).value);
    GrowthPlace *place = g_hash_table_lookup(growth->places, key);

    if (!growth->first_stamp) {
        growth->first_stamp = stamp_now(check);
        growth->first_time = clock_now();
    }
    if (!place) {
        place = g_new0(GrowthPlace, 1);
        place->stack = stack;
        g_hash_table_insert(growth->places, key, place);
    }
    g_hash_table_insert(growth->by_stack, GUINT_TO_POINTER(stack.value), place);
    return place;
}

static void note_rise(const Growth *growth, GrowthPlace *place, uint64_t stamp)
{
    const unsigned level = (unsigned)(LEVELS_TO_DOUBLE * log2((double)place->live.bytes));
    const unsigned crossed = place->rises ? MIN(level - place->level, LEVELS_KEPT) : LEVELS_KEPT;

    place->peak = place->live.bytes;
    place->rises++;
    place->level = level;
    place->last_rise = MAX(place->last_rise, stamp - growth->idle);
    place->idle_at_last_rise = growth->idle;
    for (unsigned i = 0; i < crossed; i++)
        place->reached[(level - i) % LEVELS_KEPT] = place->last_rise;
}

static void note_change(ProcessCheck *check, const Thread *thread G_GNUC_UNUSED, StackId stack,
                        Amount change, uint64_t stamp)
{
    Growth *growth = check->growth;
    GrowthPlace *place = g_hash_table_lookup(growth->by_stack, GUINT_TO_POINTER(stack.value));

    if (growth->has_exited || (!place && change.objects < 0))
        return;
    if (!place)
        place = add_place(check, stack);
    place->live.objects += change.objects;
    place->live.bytes += change.bytes;
    if (place->live.bytes > place->peak)
        note_rise(growth, place, stamp);
}

/* 0 if it cannot be read. */
static uint64_t cpu_time(pid_t pid)
{
    struct timespec used;
    clockid_t clock;

    if (clock_getcpuclockid(pid, &clock) != 0 || clock_gettime(clock, &used) != 0)
        return 0;
    return (uint64_t)used.tv_sec * 1000000000 + (uint64_t)used.tv_nsec;
}

/* Finds the stretches in which the process is idle. */
static void on_tick(ProcessCheck *check)
{
    Growth *growth = check->growth;

    if (!growth->first_stamp)
        return;

    const uint64_t stamp = stamp_now(check), cpu = cpu_time(check->process->pid);
    if (cpu && cpu == growth->tick_cpu)
        growth->idle += stamp - growth->tick_stamp;
    growth->tick_stamp = stamp;
    growth->tick_cpu = cpu;
}

static gboolean is_unloaded(void *key, void *value, void *data)
{
    const Unload *unload = data;
    const GrowthPlace *place = value;

    (void)key;
    return instances_find_module(unload->instances, stacks_plugin(unload->check->context->stacks,
                                                                  place->stack)) != NULL;
}

/* The leak scan accounts for the blocks of the plugins that were unloaded. */
static void forget_places(const Unload *unload)
{
    g_hash_table_foreach_remove(unload->check->growth->by_stack, is_unloaded, (void *)unload);
    g_hash_table_foreach_remove(unload->check->growth->places, is_unloaded, (void *)unload);
}

/* For how many nanoseconds the place has been growing; 0 if it is not. */
static double measure(const Growth *growth, const GrowthPlace *place, uint64_t end,
                      double stamp_length)
{
    const uint64_t quarter = place->reached[(place->level - 2 * LEVELS_TO_DOUBLE) % LEVELS_KEPT];
    const uint64_t half = place->reached[(place->level - LEVELS_TO_DOUBLE) % LEVELS_KEPT];
    const uint64_t earlier = half - quarter, later = place->last_rise - half;

    if (place->rises < (place->peak < LARGE_BYTES ? MIN_RISES : MIN_RISES_IF_LARGE) ||
        place->live.bytes < place->peak / 2 || later > earlier * MOST_SLOWDOWN ||
        earlier > later * MOST_SPEEDUP)
        return 0;

    /* The last two doublings are three quarters of a steady rise. */
    const double rise = (double)(earlier + later) * stamp_length * 4 / 3;
    const double flat = (double)(MAX(end, place->last_rise) - place->last_rise) * stamp_length;
    const bool has_slept = rise >= SHUTDOWN && growth->idle != place->idle_at_last_rise;
    const double allowed = rise / 2 + MIN(rise / 2, SHUTDOWN) + (has_slept ? IDLE_EDGES : 0);

    return rise >= MIN_RISE && flat <= allowed ? rise : 0;
}

/* Decides which places are growing. Later calls and changes have no effect, so what exit handlers
 * and destructors free still counts. */
static void on_exiting(ProcessCheck *check, ExitStage stage G_GNUC_UNUSED)
{
    Growth *growth = check->growth;
    const uint64_t now = stamp_now(check);
    const double stamp_length =
        (double)(clock_now() - growth->first_time) / (double)MAX(now - growth->first_stamp, 1);
    GrowthPlace *place;

    if (growth->has_exited)
        return;
    growth->has_exited = true;
    FOR_EACH_VALUE(place, growth->places)
        place->rise_length = measure(growth, place, now - growth->idle, stamp_length);
}

static void on_stopping(ProcessCheck *check, Ending ending)
{
    if (ending != ENDING_EXEC)
        on_exiting(check, EXIT_FINISHED);
}

void growth_discount(ProcessCheck *check, StackId stack, uint64_t bytes)
{
    GrowthPlace *place =
        g_hash_table_lookup(check->growth->by_stack, GUINT_TO_POINTER(stack.value));

    if (place)
        place->discounted += (int64_t)bytes;
}

static void write_place(const Unload *unload, const GrowthPlace *place)
{
    const Origin origin = place->rise_length ? origin_of(unload, place->stack) : ORIGIN_ELSEWHERE;

    if ((origin != ORIGIN_OWN && origin != ORIGIN_ON_BEHALF) ||
        place->discounted >= place->live.bytes / 2)
        return;

    Blame blame = origin_blame(unload, place->stack);
    if (phases_is_start_up(unload->check, place->stack))
        blame.exemption = EXEMPTION_START_UP;
    else if (origin == ORIGIN_ON_BEHALF &&
             exemptions_may_be_garbage(unload->check->context->stacks, place->stack, place->live))
        blame.exemption = EXEMPTION_RUNTIME_OBJECT;
    check_write_finding(unload->check,
                        &(PendingFinding){ FINDING_GROWING, blame, place->stack,
                                           .count = place->live.objects, .bytes = place->live.bytes,
                                           .subject = check_text(unload->check, "about %.*f s",
                                                                 place->rise_length < 1e9 ? 2 : 0,
                                                                 place->rise_length / 1e9) });
}

/* The totals have given their discounts by now. */
static void write_places(ProcessCheck *check)
{
    g_autoptr(GHashTable) origins = g_hash_table_new(NULL, NULL);
    const Unload unload = { check, check->instances, true, clock_now(), origins };
    const GrowthPlace *place;

    FOR_EACH_VALUE(place, check->growth->places)
        write_place(&unload, place);
}

const CheckHandlers growth_check = {
    .start = start_check,
    .heap_changed = note_change,
    .tick = on_tick,
    .unloaded = forget_places,
    .exiting = on_exiting,
    .stopping = on_stopping,
    .stopped = write_places,
};
