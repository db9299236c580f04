/* Suppressions that fit the findings, in Valgrind's syntax: it can name a whole stack. */
#include <string.h>

#include "report/verdict/formats.h"

enum { MAX_FRAMES = 20, MAX_MODULES = 3 }; /* Valgrind takes 24 lines */

typedef struct {
    const Profile *profile;
    GString *text;
    unsigned frames;
    uint32_t last_module;
} SuppressionText;

/* A byte that a line cannot hold becomes a wildcard. */
static void append_pattern(GString *text, const char *lead, const char *name)
{
    g_string_append_printf(text, "   %s", lead);
    for (; *name; name++)
        g_string_append_c(text, g_ascii_isgraph(*name) ? *name : '*');
    g_string_append_c(text, '\n');
}

static void append_call(const ProfileCall *call, void *data)
{
    SuppressionText *entry = data;
    const ProfileModule *module = profile_module(entry->profile, call->module);
    const bool is_unnamed = call->module && g_str_has_prefix(call->function, module->name) &&
                            g_str_has_prefix(call->function + strlen(module->name), "+0x");

    if (entry->frames++ >= MAX_FRAMES)
        return;
    /* The inside of libc and of the loader differs with their release and their debug files. */
    if (module->role == MODULE_HOST && !g_str_has_suffix(entry->text->str, " ...\n"))
        g_string_append(entry->text, "   ...\n");
    else if (module->role != MODULE_HOST && is_unnamed)
        append_pattern(entry->text, "obj:*/", module->name);
    else if (module->role != MODULE_HOST)
        append_pattern(entry->text, "fun:", *call->symbol ? call->symbol : call->function);
}

/* For a stack that the host's frames make up alone, which "..." would not tell from any other. */
static void append_module(const ProfileCall *call, void *data)
{
    SuppressionText *entry = data;

    if (call->module && call->module != entry->last_module && entry->frames++ < MAX_MODULES) {
        append_pattern(entry->text, "obj:*/", profile_module(entry->profile, call->module)->name);
        g_string_append(entry->text, "   ...\n");
    }
    entry->last_module = call->module;
}

/* The next version of the library has other numbers after ".so". */
static void append_plugin(GString *text, const char *name)
{
    const char *version = strstr(name, ".so.");
    g_autofree char *glob =
        version ? g_strdup_printf("%.*s.so.*", (int)(version - name), name) : g_strdup(name);

    append_pattern(text, SUPPRESSION_PLUGIN_LINE, glob);
}

static void append_kind(GString *text, FindingKind kind)
{
    if (!finding_kind_info(kind)->leak_kinds)
        g_string_append_printf(text, "   plugprof:%s\n", finding_kind_name(kind));
    else
        g_string_append_printf(text, "   Memcheck:Leak\n   match-leak-kinds: %s\n   fun:*\n",
                               finding_kind_info(kind)->leak_kinds);
}

static char *make_entry(const Profile *profile, const PluginVerdict *plugin, const Finding *finding)
{
    SuppressionText entry = { profile, g_string_new(NULL) };

    append_plugin(entry.text, plugin->name);
    append_kind(entry.text, finding->kind);

    const gsize heading = entry.text->len;
    if (!finding->stack)
        append_pattern(entry.text, "obj:*/", plugin->name);
    stack_foreach_own_call(profile, finding->stack, append_call, &entry);
    if (g_str_equal(entry.text->str + heading, "   ...\n")) {
        entry.frames = 0;
        profile_foreach_call(profile, finding->stack, append_module, &entry);
    }
    return g_string_free(entry.text, false);
}

void verdict_write_suppressions(const Verdict *verdict, FILE *out)
{
    g_autoptr(GHashTable) written = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);

    for (guint i = 0; i < verdict->plugins->len; i++) {
        const PluginVerdict *plugin = verdict->plugins->pdata[i];
        g_autofree char *name =
            g_strcanon(g_strdup(plugin->name), G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS ".+-", '_');

        for (guint index = 0; index < plugin->findings->len; index++) {
            const Finding *finding = plugin->findings->pdata[index];
            g_autofree char *entry = make_entry(verdict->profile, plugin, finding);

            if (finding->severity != SEVERITY_NOTE && !finding->is_known &&
                g_hash_table_add(written, g_strdup(entry)))
                (void)fprintf(out, "{\n   %s-%s-%u\n%s}\n", name, finding_kind_name(finding->kind),
                              g_hash_table_size(written), entry);
        }
    }
}
