#include "report/events.h"

#include <inttypes.h>
#include <signal.h>
#include <string.h>

#include "profile/range.h"
#include "profile/short_name.h"
#include "report/text.h"

char *describe_run(const ProfileRun *run)
{
    const RunRecord *record = &run->record;
    g_autofree char *length = text_amount((int64_t)(run->end - record->begin), UNIT_NANOSECONDS);
    GString *text = g_string_new(run->complete ? "" : "INCOMPLETE: ");

    g_string_append(text, length);
    if (record->features & FEATURE_CPU)
        g_string_append_printf(text, "; CPU%s at %u Hz",
                               record->features & FEATURE_WALL ? " and wall time" : "",
                               record->frequency);
    if ((double)record->resolution * record->frequency > 1e9)
        g_string_append_printf(text, " (%s, which takes stacks at %.0f Hz)", record->sampler,
                               1e9 / (double)record->resolution);
    else if (record->features & FEATURE_CPU && *record->sampler)
        g_string_append_printf(text, " (%s)", record->sampler);
    if (record->features & FEATURE_HEAP) {
        g_autofree char *step = text_amount((int64_t)record->heap_sample, UNIT_BYTES);

        if (record->heap_sample)
            g_string_append_printf(text, "; heap sampled once in %s", step);
        else
            g_string_append(text, "; every allocation");
    }
    if (record->features & FEATURE_CALLS)
        g_string_append(text, "; calls timed");
    if (record->features & FEATURE_CHECK)
        g_string_append(text, "; unloads checked");
    if (*record->plugins) {
        g_autofree char *globs = g_strdelimit(g_strchomp(g_strdup(record->plugins)), "\n", ' ');

        g_string_append_printf(text, "; only under %s", globs);
    }
    return g_string_free(text, false);
}

static void append_choice(GString *text, const char *lead, const char *const *choices)
{
    for (size_t i = 0; choices && choices[i]; i++)
        g_string_append_printf(text, "%s%s%s", !i && text->len ? ", " : "", i ? " or " : lead,
                               choices[i]);
}

static char *describe_range(TimeRange range)
{
    return range.to
               ? g_strdup_printf("%g s to %g s", (double)range.from / 1e9, (double)range.to / 1e9)
               : g_strdup_printf("%g s on", (double)range.from / 1e9);
}

char *describe_filter(const Selection *selection)
{
    const Filter *filter = &selection->filter;
    GString *text = g_string_new(NULL);
    g_autofree char *range = describe_range(range_counted(selection));

    append_choice(text, "stacks through ", filter->plugins);
    append_choice(text, "stacks through ", (const char *[]){ filter->function, NULL });
    append_choice(text, "thread ", filter->threads);
    if (filter_has_range(filter))
        append_choice(text, "time from ", (const char *[]){ range, NULL });
    if (filter_has_range(filter) && selection->profile->runs->len > 1)
        g_string_append(text, ", at most, of each recording");
    return g_string_free(text, false);
}

char *describe_range_scope(const Selection *selection)
{
    const Filter *filter = &selection->filter;
    const TimeRange counted = range_counted(selection);
    g_autofree char *given = describe_range((TimeRange){ filter->from, filter->to });

    if (!filter_has_range(filter))
        return g_strdup("");

    GString *text = g_string_new(NULL);
    if (counted.from != filter->from || counted.to != filter->to)
        g_string_printf(text, "That is %s, widened to whole slices of the recording. ", given);
    if (selection->profile->slow_calls->len)
        g_string_append_printf(text, "A slow call counts if any of it is from %s. ", given);
    g_string_append_printf(text, "Heap figures%s cover the whole run.",
                           selection->profile->calls->len ? " and the table of calls" : "");
    return g_string_free(text, false);
}

static const char *overhead_remedy(const Profile *profile)
{
    if (!(profile->features & FEATURE_HEAP))
        return "";
    if (profile->features & FEATURE_CHECK)
        return " `plugprof record --no-heap` measures CPU time without it.";
    return profile->heap_sample ? " To lower it, record with a larger --heap-sample, or --no-heap."
                                : " To lower it, record with --heap-sample 524288, or --no-heap.";
}

char *describe_overhead(const Selection *selection)
{
    Selection whole = *selection;

    whole.filter.hides_overhead = false;

    const int64_t all = selection_total(&whole, METRICS_TIME).of[METRIC_CPU];
    const int64_t overhead = all - selection_total(selection, METRICS_TIME).of[METRIC_CPU];
    if (!overhead)
        return NULL;

    g_autofree char *time = text_amount(overhead, UNIT_NANOSECONDS);
    g_autofree char *share = text_share(overhead, all);
    return g_strdup_printf("plugprof's own work took %s of CPU time (%s of what was recorded), "
                           "which these figures leave out.%s",
                           time, share, overhead_remedy(selection->profile));
}

char *describe_site(const Names *names, const SourceSite *site)
{
    static const char *const markers[][2] = {
        { MARKER_OVERHEAD, "(profiler overhead)" },
        { MARKER_TRUNCATED, "(callers unknown)" },
        { "[unsampled]", "(stack unknown)" },
    };

    for (size_t i = 0; i < G_N_ELEMENTS(markers); i++)
        if (strcmp(names_function(names, site->function)->name, markers[i][0]) == 0)
            return g_strdup(markers[i][1]);
    return text_place(site->file, site->line);
}

char *describe_thread(const ThreadRecord *thread)
{
    return g_strdup_printf("%s (%u)", thread->name, thread->tid);
}

char *describe_signal(uint32_t signal)
{
    const char *name = signal < NSIG ? sigabbrev_np((int)signal) : NULL;

    return name ? g_strconcat("SIG", name, NULL) : g_strdup_printf("signal %u", signal);
}

bool ending_is_crash(const ExitRecord *ending)
{
    static const uint32_t faults[] = { SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGABRT, SIGTRAP, SIGSYS };

    for (size_t i = 0; i < G_N_ELEMENTS(faults); i++)
        if (ending->ending == ENDING_SIGNALLED && ending->code == faults[i])
            return true;
    return false;
}

const char *describe_death(const Profile *profile)
{
    const char *death = NULL;

    if (profile->hung_threads->len)
        return "the run timed out";
    for (guint i = 0; i < profile->exits->len; i++) {
        const ExitRecord *ending = &g_array_index(profile->exits, ExitRecord, i);

        if (ending->ending == ENDING_SIGNALLED &&
            profile_process(profile, ending->process)->is_host)
            return ending_is_crash(ending) ? "the host crashed" : "the host was killed";
        if (ending_is_crash(ending))
            death = "a child process crashed";
    }
    return death;
}

bool ending_is_notable(const Profile *profile, const ExitRecord *ending)
{
    return ending_is_crash(ending) || ending->stack ||
           (profile_process(profile, ending->process)->is_host && ending->ending != ENDING_EXEC);
}

typedef struct {
    const Profile *profile;
    GString *text;
    bool has_leaf, has_plugin;
} CrashPlace;

/* The innermost function, and the innermost of a plugin where that is another. */
static void append_place(const ProfileCall *call, void *data)
{
    CrashPlace *place = data;
    const ProfileModule *module = profile_module(place->profile, call->module);
    const bool is_plugin = module->role == MODULE_PLUGIN;

    if (!call->module || (place->has_leaf && (place->has_plugin || !is_plugin)))
        return;

    g_autofree char *function = function_short_name(call->function);
    g_autofree char *source = text_place(call->file, call->line);
    g_string_append_printf(place->text, "%s %s (%s%s%s)", place->has_leaf ? ", under" : " in",
                           function, source, *source ? ", " : "", module->name);
    place->has_leaf = true;
    place->has_plugin = is_plugin;
}

static void append_outcome(GString *text, const ExitRecord *ending)
{
    g_autofree char *signal = describe_signal(ending->code);

    if (ending->ending == ENDING_EXITED)
        g_string_append_printf(text, "exited with status %u", ending->code);
    else if (ending->ending == ENDING_SIGNALLED)
        g_string_append_printf(text, "%s %s",
                               ending_is_crash(ending) ? "crashed with" : "was killed by", signal);
    else
        g_string_append(text, ending->ending == ENDING_RUNNING ? "was still running" : "ended");
}

static void append_unloaded(GString *text, const Profile *profile, const ExitRecord *ending)
{
    g_autofree char *time = text_amount((int64_t)ending->unloaded_time, UNIT_NANOSECONDS);

    g_string_append_printf(text, ": that was %s%sin %s, which had been unloaded at %s",
                           ending->unloaded_symbol, *ending->unloaded_symbol ? " " : "",
                           profile_module(profile, ending->unloaded)->name, time);
}

char *describe_ending(const Profile *profile, const ExitRecord *ending)
{
    const ProcessRecord *process = profile_process(profile, ending->process);
    g_autofree char *time = text_amount((int64_t)ending->time, UNIT_NANOSECONDS);
    GString *text = g_string_new(NULL);

    if (process->is_host)
        g_string_printf(text, "The host (pid %u) ", process->pid);
    else
        g_string_printf(text, "Process %u (%s) ", process->pid, process->command);
    append_outcome(text, ending);
    g_string_append_printf(text, " after %s", time);
    profile_foreach_call(profile, ending->stack, append_place, &(CrashPlace){ profile, text });
    if (ending->has_address)
        g_string_append_printf(text, ", touching address 0x%" PRIx64, ending->address);
    if (ending->unloaded)
        append_unloaded(text, profile, ending);
    return g_string_free(text, false);
}

char *describe_blind_spot(const BlindSpotRecord *spot)
{
    g_autofree char *count = text_amount((int64_t)spot->count, UNIT_COUNT);

    /* A counted message begins with a plural. */
    if (spot->count == 1)
        return g_strdup_printf("%s (1 in all)", spot->message);
    return spot->count ? g_strdup_printf("%s %s", count, spot->message) : g_strdup(spot->message);
}

static void free_last_stacks(void *stacks)
{
    if (stacks)
        g_array_unref(stacks);
}

GPtrArray *last_stacks_by_process(const Profile *profile)
{
    GPtrArray *processes = g_ptr_array_new_with_free_func(free_last_stacks);

    g_ptr_array_set_size(processes, (int)profile->processes->len);
    for (guint i = 0; i < profile->last_stacks->len; i++) {
        const LastStackRecord *last = &g_array_index(profile->last_stacks, LastStackRecord, i);
        gpointer *stacks = &processes->pdata[profile_thread(profile, last->thread)->process];

        if (!*stacks)
            *stacks = g_array_new(false, false, sizeof(LastStackRecord));
        g_array_append_vals(*stacks, last, 1);
    }
    return processes;
}

char *describe_allocators(const Profile *profile)
{
    g_autoptr(GHashTable) seen = g_hash_table_new(NULL, NULL);
    GString *text = g_string_new(NULL);

    for (guint i = 0; i < profile->allocators->len; i++) {
        const AllocatorRecord *allocator = &g_array_index(profile->allocators, AllocatorRecord, i);

        if (!g_hash_table_add(seen, (char *)allocator->title))
            continue;
        g_string_append_printf(text, "%s%s",
                               text->len ? "; " : "Also followed: ", allocator->title);
        if (*allocator->setting)
            g_string_append_printf(text, ", by setting %s", allocator->setting);
    }
    return g_string_free(text->len ? g_string_append_c(text, '.') : text, !text->len);
}
