#include "profile/selection.h"

#include <fnmatch.h>
#include <stdio.h>
#include <string.h>

enum { MAX_NAMES_LISTED = 40 };

static bool glob_matches(const char *glob, const char *text)
{
    return strcmp(glob, text) == 0 || fnmatch(glob, text, 0) == 0;
}

/* Each distinct name once, in the order given. */
static char *list_names(const GPtrArray *names)
{
    g_autoptr(GHashTable) seen = g_hash_table_new(g_str_hash, g_str_equal);
    GString *list = g_string_new(NULL);

    for (guint i = 0; i < names->len; i++)
        if (g_hash_table_add(seen, names->pdata[i]) && g_hash_table_size(seen) <= MAX_NAMES_LISTED)
            g_string_append_printf(list, "%s%s", i ? ", " : "", (const char *)names->pdata[i]);
    if (g_hash_table_size(seen) > MAX_NAMES_LISTED)
        g_string_append_printf(list, " and %u more", g_hash_table_size(seen) - MAX_NAMES_LISTED);
    return g_string_free(names->len ? list : g_string_append(list, "none"), false);
}

static void miss_plugin(Selection *selection, const char *glob)
{
    const Profile *profile = selection->profile;
    g_autoptr(GPtrArray) seen = g_ptr_array_new();

    for (int plugins = 1; plugins >= 0; plugins--)
        for (guint number = 1; number < profile->modules->len; number++)
            if ((profile_module(profile, number)->role == MODULE_PLUGIN) == plugins)
                g_ptr_array_add(seen, (char *)profile_module(profile, number)->name);

    g_autofree char *list = list_names(seen);
    g_ptr_array_add(selection->misses,
                    g_strdup_printf("--plugin '%s' matched no library. Seen: %s", glob, list));
}

static bool mark_plugins(Selection *selection, const char *glob, bool *is_plugin)
{
    bool any = false;

    for (guint number = 1; number < selection->profile->modules->len; number++) {
        const ProfileModule *module = profile_module(selection->profile, number);

        if (glob_matches(glob, module->name) || glob_matches(glob, module->path))
            any = is_plugin[number] = true;
    }
    if (!any)
        miss_plugin(selection, glob);
    return any;
}

static void select_plugins(Selection *selection)
{
    const Profile *profile = selection->profile;
    const char *const *globs = selection->filter.plugins;
    g_autofree bool *is_plugin = g_new0(bool, profile->modules->len);
    bool any = !globs;

    for (; globs && *globs; globs++)
        any |= mark_plugins(selection, *globs, is_plugin);
    selection->is_void |= !any;

    /* An owner's number is lower than that of what it owns. */
    for (guint number = 1; number < profile->modules->len; number++) {
        const ProfileModule *module = profile_module(profile, number);
        const Membership owner = selection->members[module->owner];
        const bool is_generated = module->role == MODULE_GENERATED;

        if (is_generated && owner.plugin)
            selection->members[number] = owner;
        else if (globs ? is_plugin[number] : module->role == MODULE_PLUGIN)
            selection->members[number] =
                (Membership){ selection->names->library_of_module[number], true };
        else if (module->role == MODULE_DEPENDENCY)
            selection->members[number] = (Membership){ owner.plugin, false };
        else
            selection->members[number].is_other_plugin =
                module->role == MODULE_PLUGIN || (is_generated && owner.is_other_plugin);
    }
}

static bool mark_threads(Selection *selection, const char *pattern)
{
    const Profile *profile = selection->profile;
    g_autoptr(GPtrArray) seen = g_ptr_array_new_with_free_func(g_free);
    bool any = false;

    for (guint number = 1; number < profile->threads->len; number++) {
        const ThreadRecord *thread = profile_thread(profile, number);
        char tid[16];

        (void)snprintf(tid, sizeof tid, "%u", thread->tid);
        if (strcmp(pattern, tid) == 0 || glob_matches(pattern, thread->name))
            any = selection->threads[number] = true;
        g_ptr_array_add(seen, g_strdup_printf("%s (%s)", thread->name, tid));
    }
    if (!any) {
        g_autofree char *list = list_names(seen);

        g_ptr_array_add(
            selection->misses,
            g_strdup_printf("--thread '%s' matched no thread. Seen: %s", pattern, list));
    }
    return any;
}

static void select_threads(Selection *selection)
{
    const char *const *patterns = selection->filter.threads;
    bool any = !patterns;

    for (guint number = 0; number < selection->profile->threads->len; number++)
        selection->threads[number] = !patterns;
    for (; patterns && *patterns; patterns++)
        any |= mark_threads(selection, *patterns);
    selection->is_void |= !any;
}

static void select_functions(Selection *selection)
{
    const char *pattern = selection->filter.function;

    selection->functions = names_match_functions(selection->names, pattern);
    if (selection->functions)
        return;
    selection->is_void = true;
    g_ptr_array_add(selection->misses,
                    g_strdup_printf("no function in the recording is called '%s'. Give its whole "
                                    "name, or a glob such as '*%s*'",
                                    pattern, pattern));
}

Selection *selection_new(const Profile *profile, const Filter *filter)
{
    Selection *selection = g_new(Selection, 1);

    *selection = (Selection){
        .profile = profile,
        .names = names_new(profile),
        .filter = filter ? *filter : (Filter){ 0 },
        .members = g_new0(Membership, profile->modules->len),
        .threads = g_new0(bool, profile->threads->len),
        .misses = g_ptr_array_new_with_free_func(g_free),
    };
    select_plugins(selection);
    select_threads(selection);
    if (selection->filter.function)
        select_functions(selection);
    return selection;
}

void selection_free(Selection *selection)
{
    names_free(selection->names);
    g_free(selection->members);
    g_free(selection->threads);
    g_free(selection->functions);
    g_ptr_array_unref(selection->misses);
    g_free(selection);
}

static const char *why_not_recorded(Feature feature)
{
    switch (feature) {
    case FEATURE_CPU:
        return "CPU time was not recorded. Record without --no-cpu; `plugprof doctor` says "
               "whether this machine allows it";
    case FEATURE_HEAP:
        return "the heap was not recorded. Start the host with `plugprof record`, without "
               "--no-heap";
    case FEATURE_MAPPINGS:
        return "mappings were not recorded. Record again with this plugprof, without --no-heap";
    case FEATURE_CALLS:
        return "calls were not timed. Record with --calls";
    case FEATURE_WALL:
        return "waiting time was not recorded. Record with --wall";
    default:
        return "leaks were not looked for. Record with `plugprof check -o FILE`";
    }
}

const char *selection_why_empty(const Selection *selection, Metric metric)
{
    const Profile *profile = selection->profile;
    const Filter *filter = &selection->filter;
    const Feature feature = metric_info(metric)->feature;
    const bool is_time = metric_in(metric, METRICS_TIME);

    if (!profile->features && !profile_is_complete(profile))
        return "the recording stops before its first data";
    if (!(profile->features & feature))
        return why_not_recorded(feature);
    if ((is_time ? profile->cpu : profile->heap)->len &&
        (filter->plugins || filter->threads || filter->function ||
         (is_time && (filter->from || filter->to))))
        return "nothing matches the filters. Try with fewer of them";
    if (profile_has_blind_spot(profile, feature))
        return "none was seen, which the blind spots may explain";
    if (is_time && profile->features & FEATURE_CHECK)
        return feature == FEATURE_CALLS
                   ? "no sample fell within a slow call. `plugprof record --calls` can sample "
                     "faster"
                   : "the host did not run for long enough to be sampled. Give it more work";
    if (feature == FEATURE_CALLS)
        return "no sample fell within a slow call. Raise the rate with -F";
    if (feature == FEATURE_MAPPINGS)
        return "no anonymous mapping that was seen was live at the end";
    if (!is_time && profile->heap->len)
        return "the allocations that were recorded add up to none";
    if (profile->runs->len && *profile_run(profile, 0)->record.plugins)
        return "none was spent under the libraries that `record --plugin` named";
    return is_time ? "the host did not run for long enough to be sampled while recording was on. "
                     "Give it more work, or raise the rate with -F"
                   : "the host allocated nothing while recording was on";
}
