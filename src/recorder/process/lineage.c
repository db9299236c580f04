#include "recorder/process/lineage.h"

#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>

#include "recorder/process/catalog.h"

struct Lineage {
    GHashTable *wanted;      /* interned file name or soname -> the plugin that needs it, or NULL */
    const char *libc_folder; /* interned, and as without_usr() gives it; or NULL */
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
    copy->libc_folder = lineage->libc_folder;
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

/* Without a merged /usr, libc is in /lib and its converters are in /usr/lib. */
static const char *without_usr(const char *path)
{
    return g_str_has_prefix(path, "/usr/") ? path + strlen("/usr") : path;
}

/* libc loads these when it needs them: the unwinder, character set converters, name services and
 * the encoder of host names. One that is not installed beside libc is someone's own work. */
static bool is_libc_helper(const Lineage *lineage, const char *path)
{
    if (g_str_has_prefix(basename(path), "libgcc_s"))
        return true;
    path = without_usr(path);
    return lineage->libc_folder && g_str_has_prefix(path, lineage->libc_folder) &&
           fnmatch("/@(gconv/*|libnss_*|libidn2.so*)", path + strlen(lineage->libc_folder),
                   FNM_EXTMATCH) == 0;
}

Descent lineage_of(Lineage *lineage, pid_t pid, const ElfImage *image, const char *path)
{
    const ImageFacts *facts = elf_image_facts(image);
    /* A program that was started as the loader's argument is not mapped first. */
    const bool is_program = !lineage->has_program || (facts->interpreter && !facts->soname);
    Descent descent;

    if (is_program || image_is_loader(image) || path[0] == '[' ||
        g_str_has_prefix(basename(path), "ld-musl"))
        return (Descent){ MODULE_HOST };
    if (!lineage->has_preloads)
        want_preloads(lineage, pid);
    if (find_wanted(lineage, facts->soname, &descent) ||
        find_wanted(lineage, basename(path), &descent))
        return descent;
    return (Descent){ is_libc_helper(lineage, path) ? MODULE_HOST : MODULE_PLUGIN };
}

static GHashTable *names_needed_by(const GArray *newcomers)
{
    GHashTable *names = g_hash_table_new(g_str_hash, g_str_equal);

    for (guint i = 0; i < newcomers->len; i++) {
        const ElfImage *image = g_array_index(newcomers, Newcomer, i).file.image;

        for (const char *const *name = elf_image_facts(image)->needed; *name; name++)
            g_hash_table_add(names, (char *)*name);
    }
    return names;
}

/* Whatever is asked for comes as soon as it can; otherwise a library that no other needs. */
static guint choose_next(Lineage *lineage, pid_t pid, const GArray *newcomers)
{
    g_autoptr(GHashTable) needed = names_needed_by(newcomers);
    guint choice = 0;

    for (guint i = newcomers->len; i-- > 0;) {
        const Newcomer *newcomer = &g_array_index(newcomers, Newcomer, i);
        const ElfImage *image = newcomer->file.image;
        const char *path = newcomer->mapping->path;

        if (lineage_of(lineage, pid, image, path).role != MODULE_PLUGIN)
            return i;
        if (!g_hash_table_contains(needed, elf_image_facts(image)->soname ?: basename(path)))
            choice = i;
    }
    return choice;
}

Newcomer lineage_take_next(Lineage *lineage, pid_t pid, GArray *newcomers)
{
    const guint index = choose_next(lineage, pid, newcomers);
    const Newcomer next = g_array_index(newcomers, Newcomer, index);

    g_array_remove_index(newcomers, index);
    return next;
}

void lineage_note_load(Lineage *lineage, Module *module)
{
    const ImageFacts *facts = elf_image_facts(module->image);

    lineage->has_program = true;
    if (!lineage->libc_folder && g_strcmp0(facts->soname, "libc.so.6") == 0) {
        g_autofree char *folder = g_path_get_dirname(without_usr(module->path));

        lineage->libc_folder = g_intern_string(folder);
    }
    for (const char *const *name = facts->needed; *name; name++)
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
