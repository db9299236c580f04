#include "profile/verdict/unfinished.h"

typedef struct {
    const Profile *profile;
    GHashTable *loaded;  /* the number of each process that had a plugin -> how many it has left */
    GHashTable *parents; /* the pid of each such process */
    bool host_failed;
} RunEndings;

static void count_plugins(const RunEndings *run, const GArray *loads, int change)
{
    for (guint i = 0; i < loads->len; i++) {
        const LoadRecord *load = &g_array_index(loads, LoadRecord, i);
        void *process = GUINT_TO_POINTER(load->process);

        if (profile_module(run->profile, load->module)->role != MODULE_PLUGIN)
            continue;
        g_hash_table_insert(
            run->loaded, process,
            GINT_TO_POINTER(GPOINTER_TO_INT(g_hash_table_lookup(run->loaded, process)) + change));
        g_hash_table_add(run->parents,
                         GUINT_TO_POINTER(profile_process(run->profile, load->process)->pid));
    }
}

static bool is_failure_of_host(const Profile *profile, const ExitRecord *ending)
{
    return ending->ending == ENDING_EXITED && ending->code &&
           profile_process(profile, ending->process)->is_host;
}

static bool ends_a_host_early(const RunEndings *run, const ExitRecord *ending)
{
    const ProcessRecord *process = profile_process(run->profile, ending->process);
    void *left;

    if (process->is_host)
        return ending->ending == ENDING_SIGNALLED;
    if (!g_hash_table_lookup_extended(run->loaded, GUINT_TO_POINTER(ending->process), NULL,
                                      &left) ||
        g_hash_table_contains(run->parents, GUINT_TO_POINTER(process->parent_pid)))
        return false;
    return (ending->ending == ENDING_SIGNALLED || ending->ending == ENDING_RUNNING ||
            (ending->ending == ENDING_UNKNOWN && ending->skipped_exit)) &&
           (GPOINTER_TO_INT(left) > 0 || run->host_failed);
}

bool run_was_cut_short(const Profile *profile)
{
    g_autoptr(GHashTable) loaded = g_hash_table_new(NULL, NULL);
    g_autoptr(GHashTable) parents = g_hash_table_new(NULL, NULL);
    RunEndings run = { profile, loaded, parents };

    count_plugins(&run, profile->loads, 1);
    count_plugins(&run, profile->unloads, -1);
    for (guint i = 0; i < profile->exits->len; i++)
        run.host_failed |=
            is_failure_of_host(profile, &g_array_index(profile->exits, ExitRecord, i));
    for (guint i = 0; i < profile->exits->len; i++)
        if (ends_a_host_early(&run, &g_array_index(profile->exits, ExitRecord, i)))
            return true;
    return false;
}
