#include "recorder/process/lineage.h"

#include <stdlib.h>
#include <string.h>

#include "recorder/process/catalog.h"
#include "recorder/process/procfs.h"

struct Lineage {
    GHashTable *wanted; /* interned file name or soname -> the plugin that needs it, or NULL */
    bool has_program, has_preloads;
};

Lineage *lineage_new(void)
{
    Lineage *lineage = g_new0(Lineage, 1);

    lineage->wanted = g_hash_table_new(g_str_hash, g_str_equal);
    return lineage;
}

static void insert_into(void *name, void *plugin, void *table)
{
    g_hash_table_insert(table, name, plugin);
}

Lineage *lineage_copy(const Lineage *lineage)
{
    Lineage *copy = lineage_new();

    g_hash_table_foreach(lineage->wanted, insert_into, copy->wanted);
    copy->has_program = lineage->has_program;
    copy->has_preloads = lineage->has_preloads;
    return copy;
}

void lineage_free(Lineage *lineage)
{
    g_hash_table_unref(lineage->wanted);
    g_free(lineage);
}

static void want(Lineage *lineage, const char *path, Module *plugin)
{
    const char *name = basename(path);

    if (!g_hash_table_contains(lineage->wanted, name))
        g_hash_table_insert(lineage->wanted, (char *)g_intern_string(name), plugin);
}

static void want_preloads(Lineage *lineage, pid_t pid)
{
    g_auto(GStrv) environment = procfs_read_strings(pid, "environ");
    g_autofree char *for_all = procfs_read(pid, "root/etc/ld.so.preload", NULL);
    g_autofree char *list =
        g_strjoin(" ", g_environ_getenv(environment, "LD_PRELOAD") ?: "", for_all, NULL);
    g_auto(GStrv) entries = g_strsplit_set(list, " :\t\n", -1);

    for (char **entry = entries; *entry; entry++) {
        g_autofree char *resolved = realpath(*entry, NULL);

        want(lineage, resolved ?: *entry, NULL);
    }
    lineage->has_preloads = environment != NULL;
}

static bool find_wanted(const Lineage *lineage, const char *name, Descent *descent)
{
    void *plugin;

    if (!name || !g_hash_table_lookup_extended(lineage->wanted, name, NULL, &plugin))
        return false;
    *descent = (Descent){ plugin ? MODULE_DEPENDENCY : MODULE_HOST, plugin };
    return true;
}

Descent lineage_of(Lineage *lineage, pid_t pid, const ElfImage *image, const char *path)
{
    const ImageFacts *facts = elf_image_facts(image);
    /* A program that was started as the loader's argument is not mapped first. */
    const bool is_program = !lineage->has_program || (facts->interpreter && !facts->soname);
    Descent descent = { MODULE_PLUGIN };

    if (is_program || image_is_loader(image) || path[0] == '[' ||
        g_str_has_prefix(basename(path), "ld-musl"))
        return (Descent){ MODULE_HOST };
    if (!lineage->has_preloads)
        want_preloads(lineage, pid);
    if (!find_wanted(lineage, facts->soname, &descent))
        find_wanted(lineage, basename(path), &descent);
    return descent;
}

void lineage_note_load(Lineage *lineage, Module *module)
{
    lineage->has_program = true;
    for (const char *const *name = elf_image_facts(module->image)->needed; *name; name++)
        want(lineage, *name, module->plugin);
}

static gboolean is_wanted_by(void *name, void *plugin, void *module)
{
    (void)name;
    return plugin == module;
}

void lineage_note_unload(Lineage *lineage, const Module *module)
{
    if (module->role == MODULE_PLUGIN)
        g_hash_table_foreach_remove(lineage->wanted, is_wanted_by, (void *)module);
}
