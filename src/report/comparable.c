#include "report/comparable.h"

#include "profile/tables.h"
#include "report/events.h"

/* A plugin that had this many samples in each earlier run cannot have none by chance. */
enum { BUSY_SAMPLES = 100 };

/* What the checks need to know of one recording. */
typedef struct {
    const ProfileRun *run;
    const ExitRecord *host_end; /* NULL if it is not known how the host ended */
    const ExitRecord *crash;    /* of the host, or else the first of another process; or NULL */
    PluginTable *plugins;
} RunFacts;

/* What the runs of the earlier build have, by library. */
typedef struct {
    const char *name; /* NULL if none of them loaded it */
    bool has_cost;
    unsigned busy_runs;
} Expected;

static void find_endings(const Profile *profile, RunFacts *runs)
{
    for (guint i = 0; i < profile->exits->len; i++) {
        const ExitRecord *ending = &g_array_index(profile->exits, ExitRecord, i);
        RunFacts *facts = &runs[profile_run_of_process(profile, ending->process)];
        const bool is_host = profile_process(profile, ending->process)->is_host;

        if (is_host && ending->ending != ENDING_EXEC && ending->ending != ENDING_UNKNOWN)
            facts->host_end = ending;
        if (ending_is_crash(ending) && (is_host || !facts->crash))
            facts->crash = ending;
    }
}

static char *describe_in_sentence(const Profile *profile, const ExitRecord *ending)
{
    char *text = describe_ending(profile, ending);

    *text = g_ascii_tolower(*text);
    return text;
}

/* A host may end with any status or signal, as long as it does so in every run. */
static char *check_ending(const Profile *profile, const RunFacts *facts, const RunFacts *first)
{
    if (facts->crash) {
        g_autofree char *crash = describe_in_sentence(profile, facts->crash);

        return g_strdup_printf("%s. Fix the crash, and record it again", crash);
    }

    const ExitRecord *end = facts->host_end, *usual = first->host_end;
    if (!end || !usual || (end->ending == usual->ending && end->code == usual->code))
        return NULL;

    g_autofree char *here = describe_in_sentence(profile, end);
    g_autofree char *there = describe_in_sentence(profile, usual);
    return g_strdup_printf("%s, but in %s %s. Record runs that end alike", here, first->run->path,
                           there);
}

static void expect_plugins(Expected *expected, const PluginTable *table, Metric metric)
{
    for (guint i = 0; i < table->rows->len; i++) {
        const PluginRow *row = &g_array_index(table->rows, PluginRow, i);

        if (row->kind != ROW_PLUGIN)
            continue;
        expected[row->library].name = row->name;
        expected[row->library].has_cost |= row->amounts.of[metric] != 0;
        expected[row->library].busy_runs += row->amounts.of[METRIC_SAMPLES] >= BUSY_SAMPLES;
    }
}

/* A library that only this run has may be a missing one under a new name, if it did any work.
 * Without
 * --plugin, a library that cost nothing may come and go, as the modules of iconv and NSS do. */
static char *check_plugins(const Selection *selection, const PluginTable *table,
                           const Expected *expected)
{
    const guint libraries = selection->names->libraries->len;
    g_autofree bool *is_loaded = g_new0(bool, libraries);
    const char *missing = NULL;
    int shortfall = 0;

    for (guint i = 0; i < table->rows->len; i++) {
        const PluginRow *row = &g_array_index(table->rows, PluginRow, i);

        if (row->kind != ROW_PLUGIN)
            continue;
        is_loaded[row->library] = true;
        shortfall -= !expected[row->library].name &&
                     (selection->filter.plugins || amounts_any(&row->amounts, METRICS_ALL));
    }
    for (guint library = 1; library < libraries; library++) {
        if (expected[library].name && !is_loaded[library] &&
            (selection->filter.plugins || expected[library].has_cost)) {
            missing = missing ?: expected[library].name;
            shortfall++;
        }
    }
    if (shortfall <= 0)
        return NULL;
    return g_strdup_printf("it never loaded %s, which the earlier build did. Check that the host "
                           "finds the plugin, or choose the plugins to compare with --plugin",
                           missing);
}

static char *check_idle_plugins(const Selection *selection, const PluginTable *table,
                                const Expected *expected)
{
    /* Under a narrower filter, no samples may just mean that work has moved. */
    const Filter *filter = &selection->filter;
    if (filter->function || filter->threads || filter->from || filter->to)
        return NULL;

    for (guint i = 0; i < table->rows->len; i++) {
        const PluginRow *row = &g_array_index(table->rows, PluginRow, i);

        if (row->kind == ROW_PLUGIN && !row->amounts.of[METRIC_SAMPLES] &&
            expected[row->library].busy_runs == selection->profile->first_after)
            return g_strdup_printf("it loaded %s but has no sample in it, where the earlier build "
                                   "has %d or more. Check that the host runs the plugin",
                                   row->name, BUSY_SAMPLES);
    }
    return NULL;
}

/* The run has no sample or no allocation at all, and a blind spot may be why. */
static char *check_blindness(const Selection *selection, uint32_t run, Metric metric)
{
    const Metric sign = metric_in(metric, METRICS_TIME) ? METRIC_SAMPLES : METRIC_ALLOC_OBJECTS;

    if (!profile_has_blind_spot(selection->profile, metric_info(sign)->feature))
        return NULL;

    const guint thread_count = selection->profile->threads->len;
    g_autofree bool *threads = memset(g_new(bool, thread_count), true, thread_count);
    Selection whole = *selection;

    whole.filter = (Filter){ .run = run + 1 };
    whole.threads = threads;
    if (selection_total(&whole, 1U << sign).of[sign])
        return NULL;
    return g_strdup_printf(
        "no %s could be seen in it. Fix what its blind spots name, and record it again",
        metric_info(metric)->name);
}

static char *check_run(const Selection *selection, Metric metric, const RunFacts *runs,
                       uint32_t index, const Expected *expected)
{
    const RunFacts *facts = &runs[index];
    const bool is_after = index >= selection->profile->first_after;

    if (!facts->run->complete)
        return g_strdup("the recording is incomplete. Record it again");
    if (!selection->filter.plugins && !*facts->run->record.plugins != !*runs[0].run->record.plugins)
        return g_strdup_printf("only one of it and %s was recorded with --plugin. Record them "
                               "alike, or give diff that option too",
                               runs[0].run->path);

    char *reason = check_ending(selection->profile, facts, &runs[0]);
    if (!reason && is_after && !facts->plugins->total.of[metric])
        reason = check_blindness(selection, index, metric);
    if (!reason)
        reason = check_plugins(selection, facts->plugins, expected);
    if (!reason && is_after && facts->run->record.features & FEATURE_CPU)
        reason = check_idle_plugins(selection, facts->plugins, expected);
    return reason;
}

char *why_not_comparable(const Selection *selection, Metric metric)
{
    const Profile *profile = selection->profile;
    g_autofree RunFacts *runs = g_new0(RunFacts, profile->runs->len);
    g_autofree Expected *expected = g_new0(Expected, selection->names->libraries->len);
    g_autoptr(GPtrArray) tables = g_ptr_array_new_with_free_func((GDestroyNotify)plugin_table_free);

    find_endings(profile, runs);
    for (guint i = 0; i < profile->runs->len; i++) {
        Selection one = *selection;

        one.filter.run = i + 1;
        runs[i].run = profile_run(profile, i);
        runs[i].plugins = plugin_table_new(&one);
        g_ptr_array_add(tables, runs[i].plugins);
        if (i < profile->first_after)
            expect_plugins(expected, runs[i].plugins, metric);
    }
    for (guint i = 0; i < profile->runs->len; i++) {
        g_autofree char *reason = check_run(selection, metric, runs, i, expected);

        if (reason)
            return g_strdup_printf("%s: %s", profile_run(profile, i)->path, reason);
    }
    return NULL;
}
