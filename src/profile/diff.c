#include "profile/diff.h"

#include <math.h>

#include "profile/pairs.h"
#include "profile/tables.h"

uint32_t *diff_pair_functions(const Selection *selection)
{
    const Profile *profile = selection->profile;
    const Names *names = selection->names;
    g_autoptr(GHashTable) holders = pairs_new(); /* namesake and run -> function */
    g_autofree bool *is_ambiguous = g_new0(bool, names->functions->len);
    g_autofree uint32_t *latest = g_new0(uint32_t, names->functions->len);

    for (guint number = 0; number < names->sites->len; number++) {
        const SourceSite *site = names_site(names, number);
        const uint32_t namesake = names_function(names, site->function)->namesake;
        const uint32_t run =
            profile_module(profile, profile_frame(profile, site->frame)->module)->run;
        const uint32_t holder = pairs_get(holders, namesake, run);

        is_ambiguous[namesake] |= holder && holder != site->function;
        pairs_set(holders, namesake, run, site->function);
        latest[namesake] = site->function;
    }

    uint32_t *pairs = g_new(uint32_t, names->functions->len);
    for (guint function = 0; function < names->functions->len; function++) {
        const uint32_t namesake = names_function(names, function)->namesake;

        pairs[function] = is_ambiguous[namesake] ? function : latest[namesake];
    }
    return pairs;
}

/* Once for each run. */
static void add_to(Change *change, bool is_after, int64_t amount)
{
    series_add(&change->series[is_after], (double)amount);
}

/* `metric` is METRIC_COUNT for a figure that is not sampled. */
static void finish_change(Change *change, const Profile *profile, Metric metric)
{
    Series *before = &change->series[0], *after = &change->series[1];

    series_pad(before, profile->first_after);
    series_pad(after, profile->runs->len - profile->first_after);
    change->before = llround(before->mean);
    change->after = llround(after->mean);
    if (diff_is_repeated(profile))
        change->margin = series_margin(before, after);
    else if (metric < METRIC_COUNT)
        change->margin =
            sampling_margin(before->mean, sampling_step(&profile_run(profile, 0)->record, metric),
                            after->mean, sampling_step(&profile_run(profile, 1)->record, metric));
}

static void add_plugins(Diff *diff, const Selection *side, bool is_after, GHashTable *places)
{
    g_autoptr(PluginTable) table = plugin_table_new(side);

    add_to(&diff->total, is_after, table->total.of[diff->metric]);
    for (guint i = 0; i < table->rows->len; i++) {
        const PluginRow *row = &g_array_index(table->rows, PluginRow, i);
        uint32_t place = pairs_get(places, row->kind, row->library);

        if (!row->amounts.of[diff->metric])
            continue;
        if (!place) {
            place = g_array_append_vals(diff->plugins, &(PluginChange){ row->name }, 1)->len;
            pairs_set(places, row->kind, row->library, place);
        }
        add_to(&g_array_index(diff->plugins, PluginChange, place - 1).change, is_after,
               row->amounts.of[diff->metric]);
    }
}

static void add_functions(Diff *diff, const Selection *side, bool is_after, const uint32_t *pairs,
                          uint32_t *places)
{
    const Metric metric = diff->metric;
    g_autoptr(GArray) rows =
        function_table_new(side, 1U << metric, (Ranking){ metric, .sees_through_wrappers = true });

    for (guint i = 0; i < rows->len; i++) {
        const FunctionRow *row = &g_array_index(rows, FunctionRow, i);
        const uint32_t function = pairs[row->function];

        if (!places[function])
            places[function] =
                g_array_append_vals(diff->functions, &(FunctionChange){ function }, 1)->len;

        FunctionChange *sum = &g_array_index(diff->functions, FunctionChange, places[function] - 1);
        add_to(&sum->self, is_after, row->self.of[metric]);
        add_to(&sum->total, is_after, row->total.of[metric]);
    }
}

static void add_calls(Diff *diff, const Selection *side, bool is_after, const uint32_t *pairs,
                      uint32_t *places)
{
    g_autoptr(GArray) rows = call_table_new(side);

    for (guint i = 0; i < rows->len; i++) {
        const CallRow *row = &g_array_index(rows, CallRow, i);
        const uint32_t function = pairs[row->function];

        if (row->count == row->unfinished)
            continue;
        if (!places[function])
            places[function] = g_array_append_vals(diff->calls, &(CallChange){ function }, 1)->len;

        CallChange *sum = &g_array_index(diff->calls, CallChange, places[function] - 1);
        for (Percentile each = 0; each < PERCENTILE_COUNT; each++)
            add_to(&sum->percentiles[each], is_after, (int64_t)row->percentiles[each]);
    }
}

static void finish(Diff *diff, const Profile *profile)
{
    finish_change(&diff->total, profile, diff->metric);
    for (guint i = 0; i < diff->plugins->len; i++)
        finish_change(&g_array_index(diff->plugins, PluginChange, i).change, profile, diff->metric);
    for (guint i = 0; i < diff->functions->len; i++) {
        finish_change(&g_array_index(diff->functions, FunctionChange, i).self, profile,
                      diff->metric);
        finish_change(&g_array_index(diff->functions, FunctionChange, i).total, profile,
                      diff->metric);
    }
    for (guint i = diff->calls->len; i-- > 0;) {
        Change *changes = g_array_index(diff->calls, CallChange, i).percentiles;

        if (changes->series[0].runs + changes->series[1].runs < profile->runs->len) {
            g_array_remove_index(diff->calls, i);
            continue;
        }
        for (Percentile each = 0; each < PERCENTILE_COUNT; each++)
            finish_change(&changes[each], profile, METRIC_COUNT);
    }
}

static int compare_changes(Change first, Change second)
{
    return compare_descending(ABS(first.after - first.before), ABS(second.after - second.before));
}

static int compare_plugins(gconstpointer a, gconstpointer b)
{
    return compare_changes(((const PluginChange *)a)->change, ((const PluginChange *)b)->change);
}

static int compare_functions(gconstpointer a, gconstpointer b)
{
    const FunctionChange *first = a;
    const FunctionChange *second = b;
    const int by_self = compare_changes(first->self, second->self);

    return by_self ? by_self : compare_changes(first->total, second->total);
}

Diff *diff_new(const Selection *selection, Metric metric)
{
    g_autofree uint32_t *pairs = diff_pair_functions(selection);
    g_autofree uint32_t *function_places = g_new0(uint32_t, selection->names->functions->len);
    g_autofree uint32_t *call_places = g_new0(uint32_t, selection->names->functions->len);
    g_autoptr(GHashTable) plugin_places = pairs_new();
    Diff *diff = g_new(Diff, 1);

    *diff = (Diff){ .metric = metric,
                    .plugins = g_array_new(false, false, sizeof(PluginChange)),
                    .functions = g_array_new(false, false, sizeof(FunctionChange)),
                    .calls = g_array_new(false, false, sizeof(CallChange)) };
    for (uint32_t run = 0; run < selection->profile->runs->len; run++) {
        const bool is_after = run >= selection->profile->first_after;
        Selection side = *selection;

        side.filter.run = run + 1;
        add_plugins(diff, &side, is_after, plugin_places);
        add_functions(diff, &side, is_after, pairs, function_places);
        add_calls(diff, &side, is_after, pairs, call_places);
    }
    finish(diff, selection->profile);
    g_array_sort(diff->plugins, compare_plugins);
    g_array_sort(diff->functions, compare_functions);
    return diff;
}

void diff_free(Diff *diff)
{
    g_array_unref(diff->plugins);
    g_array_unref(diff->functions);
    g_array_unref(diff->calls);
    g_free(diff);
}

double change_growth(Change change)
{
    return series_growth(&change.series[0], &change.series[1]);
}
