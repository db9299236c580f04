#include "profile/selection.h"

#include <string.h>

#include "profile/range.h"

/* The stack tree, with the CPU and heap records hung on it as leaves, listed depth first. Nodes are
 * numbered: the stacks, then the CPU records, then the heap records. Only what leads to a record is
 * listed. Unlike links from node to node, a list lets each node be fetched before it is needed. */
typedef struct {
    uint32_t first_cpu, first_heap;
    uint32_t *nodes;
    uint32_t count;
} Order;

/* What is known of a stack from its frames. */
typedef struct {
    uint32_t stack;
    uint32_t depth; /* in sites */
    uint32_t plugin;
    bool has_plugin; /* a plugin's own frame, whether or not the filter chose that plugin */
    bool in_own_code, has_function;
} Descent;

typedef struct {
    const Selection *selection;
    MetricSet metrics;
    CostFunc *func;
    void *data;
    Order order;
    GArray *sites; /* uint32_t */
    uint32_t shared;
} Walk;

static bool keeps_thread(const Selection *selection, uint32_t thread)
{
    const uint32_t run = selection->filter.run;

    return selection->threads[thread] &&
           (!run || profile_run_of_thread(selection->profile, thread) + 1 == run);
}

static bool is_in_range(const Selection *selection, const ProfileCpu *cpu)
{
    const Profile *profile = selection->profile;

    return cpu->slow_call
               ? range_keeps_call(&selection->filter, profile_slow_call(profile, cpu->slow_call))
               : range_keeps_slice(&selection->filter, &profile_slice(profile, cpu->slice)->record);
}

static bool is_hidden_overhead(const Selection *selection, uint32_t stack)
{
    if (!selection->filter.hides_overhead || !stack)
        return false;

    const Names *names = selection->names;
    const uint32_t frame = profile_stack(selection->profile, stack)->frame;
    const Function *leaf =
        names_function(names, names_site(names, names->first_site[frame])->function);
    return !leaf->library && strcmp(leaf->name, MARKER_OVERHEAD) == 0;
}

static bool is_of_other_call(const Selection *selection, const ProfileCpu *cpu)
{
    return selection->timed_function && cpu->slow_call &&
           names_outermost_function(selection->names,
                                    profile_slow_call(selection->profile, cpu->slow_call)->frame) !=
               selection->timed_function;
}

typedef struct {
    const Selection *selection;
    MetricSet metrics;
    bool has_stacks; /* without them, every record hangs on the root */
    Order order;
    uint32_t *places; /* by stack: first the size of its subtree, then where its next child goes */
} Listing;

/* Until there is a list, it only counts. */
static void place(Listing *listing, uint32_t node, uint32_t stack)
{
    const uint32_t index = listing->places[listing->has_stacks ? stack : 0]++;

    if (listing->order.nodes)
        listing->order.nodes[index] = node;
}

static void place_records(Listing *listing)
{
    const Selection *selection = listing->selection;
    const Profile *profile = selection->profile;

    for (guint i = 0; listing->metrics & METRICS_TIME && i < profile->cpu->len; i++) {
        const ProfileCpu *cpu = &g_array_index(profile->cpu, ProfileCpu, i);

        if (keeps_thread(selection, cpu->record.thread) && is_in_range(selection, cpu) &&
            !is_hidden_overhead(selection, cpu->record.stack) && !is_of_other_call(selection, cpu))
            place(listing, listing->order.first_cpu + i, cpu->record.stack);
    }
    for (guint i = 0; listing->metrics & METRICS_HEAP && i < profile->heap->len; i++) {
        const HeapRecord *heap = &g_array_index(profile->heap, HeapRecord, i);

        if (keeps_thread(selection, heap->thread))
            place(listing, listing->order.first_heap + i, heap->stack);
    }
}

static Order list_nodes(const Selection *selection, MetricSet metrics, bool has_stacks)
{
    const Profile *profile = selection->profile;
    const uint32_t stacks = has_stacks ? profile->stacks->len : 1;
    g_autofree uint32_t *places = g_new0(uint32_t, stacks);
    Listing listing = { selection,
                        metrics,
                        has_stacks,
                        { profile->stacks->len, profile->stacks->len + profile->cpu->len },
                        places };

    place_records(&listing);
    for (uint32_t stack = stacks; --stack > 0;)
        if (places[stack])
            places[profile_stack(profile, stack)->parent] += ++places[stack];
    listing.order.count = places[0];
    listing.order.nodes = g_new0(uint32_t, places[0]);
    places[0] = 0;
    for (uint32_t stack = 1; stack < stacks; stack++) {
        if (places[stack]) {
            uint32_t *next = &places[profile_stack(profile, stack)->parent];
            const uint32_t index = *next;

            listing.order.nodes[index] = stack;
            *next += places[stack];
            places[stack] = index + 1;
        }
    }
    place_records(&listing);
    return listing.order;
}

static void fill_time(const Selection *selection, const ProfileCpu *cpu, Cost *cost)
{
    static const CpuRecord none;
    const CpuRecord *run = cpu->slow_call ? &none : &cpu->record;
    const CpuRecord *slow = cpu->slow_call ? &cpu->record : &none;
    const bool has_waits = selection->profile->features & FEATURE_WALL;

    cost->thread = cpu->record.thread;
    cost->slice = cpu->slice;
    cost->slow_call = cpu->slow_call;
#define TIME_METRIC(id, amount, ...) cost->amounts.of[METRIC_##id] = (int64_t)(amount);
#include "profile/time_metrics.def"
}

static void fill_heap(const Selection *selection, const HeapRecord *heap, Cost *cost)
{
    const uint32_t charged = selection->members[heap->plugin].plugin;
    int64_t *amount = cost->amounts.of;

    cost->thread = heap->thread;
    cost->heap = heap;
    if (!selection->filter.plugins || !cost->plugin)
        cost->plugin = charged;
#define HEAP_METRIC(id, name, ...) amount[METRIC_##id] = (int64_t)heap->name;
#include "recording/heap_metrics.def"
    if (selection->filter.plugins)
        amount[METRIC_PEAK_SPACE] = heap->plugin_peak_space;
}

static void visit_record(Walk *walk, const Descent *at, uint32_t node)
{
    const Selection *selection = walk->selection;
    const Profile *profile = selection->profile;
    Cost cost = { .sites = (const uint32_t *)walk->sites->data,
                  .depth = at->depth,
                  .shared = MIN(walk->shared, at->depth),
                  .stack = at->stack,
                  .plugin = at->plugin,
                  .in_own_code = at->in_own_code };

    if (node < walk->order.first_heap)
        fill_time(selection, &g_array_index(profile->cpu, ProfileCpu, node - walk->order.first_cpu),
                  &cost);
    else
        fill_heap(selection,
                  &g_array_index(profile->heap, HeapRecord, node - walk->order.first_heap), &cost);

    if ((selection->filter.plugins && !cost.plugin) ||
        (selection->filter.function && !at->has_function) ||
        (selection->filter.charged_to && selection->filter.charged_to != cost.plugin + 1) ||
        !amounts_any(&cost.amounts, walk->metrics))
        return;
    walk->func(&cost, walk->data);
    walk->shared = at->depth;
}

static Descent descend(Walk *walk, const Descent *from, uint32_t stack)
{
    const Selection *selection = walk->selection;
    const Names *names = selection->names;
    const uint32_t frame = profile_stack(selection->profile, stack)->frame;
    const Membership member = selection->members[profile_frame(selection->profile, frame)->module];
    const bool is_plugin = member.is_own || member.is_other_plugin;
    Descent to = { .stack = stack,
                   .depth = from->depth,
                   .plugin = from->plugin,
                   .has_plugin = from->has_plugin || is_plugin,
                   .in_own_code = member.is_own,
                   .has_function = from->has_function };

    /* A dependency works for the plugin that calls it, and for its owner only where none does. */
    if (member.is_own || (!from->has_plugin && (is_plugin || member.plugin)))
        to.plugin = member.plugin;

    walk->shared = MIN(walk->shared, from->depth);
    for (uint32_t site = names->first_site[frame + 1]; site-- > names->first_site[frame];) {
        if (to.depth == walk->sites->len)
            g_array_set_size(walk->sites, to.depth + 1);
        g_array_index(walk->sites, uint32_t, to.depth++) = site;
        if (selection->functions)
            to.has_function |= selection->functions[names_site(names, site)->function];
    }
    return to;
}

static const void *record_of(const Walk *walk, uint32_t node)
{
    const Profile *profile = walk->selection->profile;
    const Order *order = &walk->order;

    if (node < order->first_cpu)
        return profile_stack(profile, node);
    if (node < order->first_heap)
        return &g_array_index(profile->cpu, ProfileCpu, node - order->first_cpu);
    return &g_array_index(profile->heap, HeapRecord, node - order->first_heap);
}

static uint32_t parent_of(const Walk *walk, uint32_t node)
{
    const void *record = record_of(walk, node);

    if (node < walk->order.first_cpu)
        return ((const StackRecord *)record)->parent;
    return node < walk->order.first_heap ? ((const ProfileCpu *)record)->record.stack
                                         : ((const HeapRecord *)record)->stack;
}

static void visit_nodes(Walk *walk)
{
    enum { AHEAD = 16, CACHE_LINE = 64 };
    g_autofree Descent *path = g_new0(Descent, RECORDING_MAX_DEPTH + 1);
    Descent *at = path;

    for (uint32_t i = 0; i < walk->order.count; i++) {
        const uint32_t node = walk->order.nodes[i], parent = parent_of(walk, node);
        const uint32_t later = walk->order.nodes[MIN(i + AHEAD, walk->order.count - 1)];

        __builtin_prefetch(record_of(walk, later));
        if (later >= walk->order.first_cpu)
            __builtin_prefetch((const char *)record_of(walk, later) + CACHE_LINE);
        while (at > path && at->stack != parent)
            at--;
        if (node < walk->order.first_cpu) {
            at[1] = descend(walk, at, node);
            at++;
        } else {
            visit_record(walk, at, node);
        }
    }
}

static void walk_records(const Selection *selection, MetricSet metrics, bool has_stacks,
                         CostFunc *func, void *data)
{
    Walk walk = { .selection = selection,
                  .metrics = metrics,
                  .func = func,
                  .data = data,
                  .order = list_nodes(selection, metrics, has_stacks),
                  .sites = g_array_new(false, false, sizeof(uint32_t)) };

    visit_nodes(&walk);
    g_free(walk.order.nodes);
    g_array_unref(walk.sites);
}

void selection_walk(const Selection *selection, MetricSet metrics, CostFunc *func, void *data)
{
    walk_records(selection, metrics, true, func, data);
}

static void add_to_total(const Cost *cost, void *total)
{
    amounts_add(total, &cost->amounts);
}

Amounts selection_total(const Selection *selection, MetricSet metrics)
{
    const Filter *filter = &selection->filter;
    const bool needs_stacks = filter->plugins || filter->function || filter->charged_to;
    Amounts total = { 0 };

    walk_records(selection, metrics, needs_stacks, add_to_total, &total);
    return total;
}

Selection selection_without_overhead(const Selection *selection)
{
    Selection copy = *selection;

    copy.filter.hides_overhead = g_strcmp0(selection->filter.function, MARKER_OVERHEAD) != 0;
    return copy;
}

bool cost_is_unsampled(const Selection *selection, const Cost *cost)
{
    const uint32_t leaf = cost_function(selection, cost, cost->depth - 1);
    const Function *function = names_function(selection->names, leaf);

    return !cost->plugin && !function->library && strcmp(function->name, "[unsampled]") == 0;
}

uint32_t cost_plugin_build(const Selection *selection, const Cost *cost)
{
    const bool is_recorded_plugin =
        cost->heap && cost->plugin && selection->members[cost->heap->plugin].plugin == cost->plugin;

    return is_recorded_plugin ? cost->heap->plugin : 0;
}
