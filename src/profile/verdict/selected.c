#include "profile/verdict/selected.h"

static void drop_other_plugins(Verdict *verdict, const Selection *selection)
{
    g_autoptr(GHashTable) kept = g_hash_table_new(g_str_hash, g_str_equal);

    for (guint module = 1; module < selection->profile->modules->len; module++)
        if (selection->members[module].is_own)
            g_hash_table_add(kept, (char *)profile_module(selection->profile, module)->path);
    for (guint i = verdict->plugins->len; i-- > 0;) {
        const PluginVerdict *plugin = verdict->plugins->pdata[i];

        if (g_hash_table_contains(kept, plugin->path))
            continue;
        for (Severity severity = 0; severity < SEVERITY_COUNT; severity++)
            verdict->counts[severity] -= plugin->counts[severity];
        g_ptr_array_remove_index(verdict->plugins, i);
    }
}

Verdict *selection_verdict(const Selection *selection)
{
    if (!(selection->profile->features & FEATURE_CHECK))
        return NULL;

    Verdict *verdict = verdict_new(selection->profile, NULL);
    if (selection->filter.plugins)
        drop_other_plugins(verdict, selection);
    return verdict;
}
