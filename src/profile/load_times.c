#include "profile/load_times.h"

#include "profile/pairs.h"

/* What a stack is part of, as far as one of its levels. */
typedef struct {
    LoaderCall call; /* the innermost, until the library that it is for has come */
    uint32_t plugin, library;
    LoadStep step;
} LoadPlace;

typedef struct {
    const Selection *selection;
    Metric metric;
    GArray *places;              /* LoadPlace, by level */
    GArray *plugins;             /* PluginLoadTime */
    GHashTable *places_in_lists; /* plugin and library, or 0 for the plugin's row -> 1 + an index */
} LoadTimeSums;

Metric load_times_metric(const Profile *profile)
{
    return profile->features & FEATURE_WALL ? METRIC_WALL : METRIC_CPU;
}

static LoadStep step_of(const char *function, LoaderCall call)
{
    for (LoadStep step = 0; step < LOAD_STEP_COUNT; step++)
        if (load_step_marker(step) && g_str_has_prefix(function, load_step_marker(step)))
            return step;
    return call == LOADER_CALL_OPEN ? LOAD_STEP_CONSTRUCTORS : LOAD_STEP_DESTRUCTORS;
}

static LoadPlace descend(const Selection *selection, LoadPlace place, uint32_t site_number)
{
    const SourceSite *site = names_site(selection->names, site_number);
    const Function *function = names_function(selection->names, site->function);
    const uint32_t module = profile_frame(selection->profile, site->frame)->module;
    const Membership member = selection->members[module];

    if (!member.plugin && !member.is_other_plugin) {
        place.call = loader_call_named(function->name) ?: place.call;
        return place;
    }
    if (!place.call)
        return place;

    const LoadStep step = step_of(function->name, place.call);
    return step == LOAD_STEP_DEPENDENCY
               ? place
               : (LoadPlace){ LOADER_CALL_NONE, member.plugin, function->library, step };
}

static void add_time(LibraryLoadTime *row, LoadStep step, int64_t time)
{
    row->steps[step] += time;
    row->total += time;
}

static PluginLoadTime *plugin_row(LoadTimeSums *sums, uint32_t plugin)
{
    uint32_t place = pairs_get(sums->places_in_lists, plugin, 0);

    if (!place) {
        const PluginLoadTime row = { { plugin },
                                     .libraries =
                                         g_array_new(false, false, sizeof(LibraryLoadTime)) };

        place = g_array_append_val(sums->plugins, row)->len;
        pairs_set(sums->places_in_lists, plugin, 0, place);
    }
    return &g_array_index(sums->plugins, PluginLoadTime, place - 1);
}

static LibraryLoadTime *library_row(LoadTimeSums *sums, PluginLoadTime *plugin, uint32_t library)
{
    uint32_t place = pairs_get(sums->places_in_lists, plugin->sum.library, library);

    if (!place) {
        place = g_array_append_vals(plugin->libraries, &(LibraryLoadTime){ library }, 1)->len;
        pairs_set(sums->places_in_lists, plugin->sum.library, library, place);
    }
    return &g_array_index(plugin->libraries, LibraryLoadTime, place - 1);
}

static void add_cost(const Cost *cost, void *data)
{
    LoadTimeSums *sums = data;

    g_array_set_size(sums->places, MAX(sums->places->len, cost->depth + 1));

    LoadPlace *places = (LoadPlace *)sums->places->data;
    for (uint32_t level = cost->shared; level < cost->depth; level++)
        places[level + 1] = descend(sums->selection, places[level], cost->sites[level]);

    const LoadPlace *place = &places[cost->depth];
    if (!place->plugin)
        return;

    PluginLoadTime *plugin = plugin_row(sums, place->plugin);
    add_time(&plugin->sum, place->step, cost->amounts.of[sums->metric]);
    add_time(library_row(sums, plugin, place->library), place->step,
             cost->amounts.of[sums->metric]);
}

static void count_loads(const LoadTimeSums *sums)
{
    const Selection *selection = sums->selection;

    for (guint number = 1; number < selection->profile->modules->len; number++) {
        const ProfileModule *module = profile_module(selection->profile, number);
        const uint32_t place =
            pairs_get(sums->places_in_lists, selection->names->library_of_module[number], 0);

        if (place && (!selection->filter.run || selection->filter.run == module->run + 1)) {
            g_array_index(sums->plugins, PluginLoadTime, place - 1).loads += module->loads;
            g_array_index(sums->plugins, PluginLoadTime, place - 1).unloads += module->unloads;
        }
    }
}

/* A PluginLoadTime begins with a LibraryLoadTime. */
static int by_total(const void *a, const void *b)
{
    const LibraryLoadTime *one = a, *other = b;

    return compare_descending(one->total, other->total)
               ?: compare_descending(other->library, one->library);
}

static void clear_plugin(void *plugin)
{
    g_array_unref(((PluginLoadTime *)plugin)->libraries);
}

GArray *load_times_new(const Selection *whole)
{
    const Selection selection = selection_without_overhead(whole);
    g_autoptr(GArray) places = g_array_new(false, true, sizeof(LoadPlace));
    g_autoptr(GHashTable) places_in_lists = pairs_new();
    LoadTimeSums sums = { &selection, load_times_metric(whole->profile), places,
                          g_array_new(false, false, sizeof(PluginLoadTime)), places_in_lists };

    g_array_set_clear_func(sums.plugins, clear_plugin);
    selection_walk(&selection, 1U << sums.metric, add_cost, &sums);
    count_loads(&sums);
    g_array_sort(sums.plugins, by_total);
    for (guint i = 0; i < sums.plugins->len; i++)
        g_array_sort(g_array_index(sums.plugins, PluginLoadTime, i).libraries, by_total);
    return sums.plugins;
}
