#include "recorder/modules/classifier.h"

#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "symbols/regular_file.h"

struct Classifier {
    GHashTable *wanted;      /* interned file name or soname -> the plugin that needs it, or NULL */
    const char *libc_folder; /* interned, and as without_usr() gives it; or NULL */
    const char *runtime_folder; /* interned: where a runtime keeps its own libraries; or NULL */
    bool has_program, has_preloads, has_plugin;
    bool runs_windows;
};

Classifier *classifier_new(void)
{
    Classifier *classifier = g_new0(Classifier, 1);

    classifier->wanted = g_hash_table_new(g_str_hash, g_str_equal);
    return classifier;
}

static void insert_into(void *name, void *plugin, void *table)
{
    g_hash_table_insert(table, name, plugin);
}

Classifier *classifier_copy(const Classifier *classifier)
{
    Classifier *copy = classifier_new();

    g_hash_table_foreach(classifier->wanted, insert_into, copy->wanted);
    copy->libc_folder = classifier->libc_folder;
    copy->runtime_folder = classifier->runtime_folder;
    copy->has_plugin = classifier->has_plugin;
    copy->runs_windows = classifier->runs_windows;
    copy->has_program = classifier->has_program;
    copy->has_preloads = classifier->has_preloads;
    return copy;
}

void classifier_free(Classifier *classifier)
{
    g_hash_table_unref(classifier->wanted);
    g_free(classifier);
}

static void want(Classifier *classifier, const char *path, Module *plugin)
{
    const char *name = basename(path);

    if (!g_hash_table_contains(classifier->wanted, name))
        g_hash_table_insert(classifier->wanted, (char *)g_intern_string(name), plugin);
}

static char *read_system_preloads(pid_t pid)
{
    g_autofree char *path = g_strdup_printf("/proc/%d/root/etc/ld.so.preload", pid);
    const int fd = regular_file_open(path);

    if (fd < 0)
        return NULL;

    char *text = g_malloc0(PATH_MAX + 1);
    if (read(fd, text, PATH_MAX) < 0)
        *text = 0;
    close(fd);
    return text;
}

static void want_preloads(Classifier *classifier, pid_t pid)
{
    g_auto(GStrv) environment = procfs_read_strings(pid, "environ");
    g_autofree char *for_all = read_system_preloads(pid);
    g_autofree char *list =
        g_strjoin(" ", g_environ_getenv(environment, "LD_PRELOAD") ?: "", for_all, NULL);
    g_auto(GStrv) entries = g_strsplit_set(list, " :\t\n", -1);

    for (char **entry = entries; *entry; entry++) {
        g_autofree char *resolved = realpath(*entry, NULL);

        want(classifier, resolved ?: *entry, NULL);
    }
    classifier->has_preloads = environment != NULL;
}

static bool find_wanted(const Classifier *classifier, const char *name,
                        Classification *classification)
{
    void *plugin;

    if (!name || !g_hash_table_lookup_extended(classifier->wanted, name, NULL, &plugin))
        return false;
    *classification = (Classification){ plugin ? MODULE_DEPENDENCY : MODULE_HOST, plugin };
    return true;
}

/* Without a merged /usr, libc is in /lib and its converters are in /usr/lib. */
static const char *without_usr(const char *path)
{
    return g_str_has_prefix(path, "/usr/") ? path + strlen("/usr") : path;
}

/* libc loads these when it needs them: character set converters, name services and the encoder of
 * host names. One that is not installed beside libc is someone's own work. */
static bool is_libc_helper(const Classifier *classifier, const char *path)
{
    path = without_usr(path);
    return classifier->libc_folder && g_str_has_prefix(path, classifier->libc_folder) &&
           fnmatch("/@(gconv/*|libnss_*|libidn2.so*)", path + strlen(classifier->libc_folder),
                   FNM_EXTMATCH) == 0;
}

static bool is_opened_by_host(const Classifier *classifier, Image *image, const char *path)
{
    const Traits first_only = classifier->has_plugin ? 0 : TRAIT_OPENED_BY_LAUNCHER;

    return is_libc_helper(classifier, path) ||
           (classifier->runtime_folder && g_str_has_prefix(path, classifier->runtime_folder)) ||
           known_host_with(TRAIT_OPENED_BY_HOST | first_only, image, path);
}

/* Whether an argument of the process names the library, by its path or a shorter link to it. */
static bool is_on_command_line(pid_t pid, const char *path)
{
    g_auto(GStrv) words = procfs_read_strings(pid, "cmdline");

    for (char **word = words; word && *word; word++)
        if (strstr(basename(*word), ".so") && g_str_has_prefix(basename(path), basename(*word)))
            return true;
    return false;
}

/* The name by which other modules ask for it. Windows ignores case. */
static char *name_of(Image *image, const char *path)
{
    return image_facts(image)->format == IMAGE_PE ? g_ascii_strdown(basename(path), -1)
                                                  : g_strdup(basename(path));
}

/* Beside a Windows program, every ELF library serves its system calls. */
static bool is_part_of_system(const Classifier *classifier, Image *image, const char *path)
{
    const ImageFacts *facts = image_facts(image);

    return path[0] == '[' || facts->is_managed ||
           (classifier->runs_windows && facts->format == IMAGE_ELF) ||
           known_host_with(TRAIT_NEVER_PLUGIN | TRAIT_SYSTEM_DLL, image, path);
}

Classification classifier_classify(Classifier *classifier, pid_t pid, Image *image,
                                   const char *path)
{
    const ImageFacts *facts = image_facts(image);
    /* A program that was started as the loader's argument is not mapped first. */
    const bool is_program = !classifier->has_program || facts->is_program;
    g_autofree char *name = name_of(image, path);
    Classification classification;

    if (is_program || is_part_of_system(classifier, image, path))
        return (Classification){ MODULE_HOST };
    if (!classifier->has_preloads)
        want_preloads(classifier, pid);
    if (find_wanted(classifier, facts->soname, &classification) ||
        find_wanted(classifier, name, &classification))
        return classification;
    if (is_opened_by_host(classifier, image, path) && !is_on_command_line(pid, path))
        return (Classification){ MODULE_HOST };
    return (Classification){ MODULE_PLUGIN };
}

static GHashTable *names_needed_by(const GArray *new_files)
{
    GHashTable *names = g_hash_table_new(g_str_hash, g_str_equal);

    for (guint i = 0; i < new_files->len; i++) {
        const Image *image = g_array_index(new_files, NewFile, i).file.image;

        for (const char *const *name = image_facts(image)->needed; *name; name++)
            g_hash_table_add(names, (char *)*name);
    }
    return names;
}

/* Whatever is asked for comes as soon as it can; otherwise a library that no other needs. */
static guint choose_next(Classifier *classifier, pid_t pid, const GArray *new_files)
{
    g_autoptr(GHashTable) needed = names_needed_by(new_files);
    guint choice = 0;

    for (guint i = new_files->len; i-- > 0;) {
        const NewFile *new_file = &g_array_index(new_files, NewFile, i);
        Image *image = new_file->file.image;
        const char *path = new_file->mapping->path;
        g_autofree char *name = name_of(image, path);

        if (classifier_classify(classifier, pid, image, path).role != MODULE_PLUGIN)
            return i;
        if (!g_hash_table_contains(needed, image_facts(image)->soname ?: name))
            choice = i;
    }
    return choice;
}

NewFile classifier_take_next(Classifier *classifier, pid_t pid, GArray *new_files)
{
    const guint index = choose_next(classifier, pid, new_files);
    const NewFile next = g_array_index(new_files, NewFile, index);

    g_array_remove_index(new_files, index);
    return next;
}

void classifier_note_load(Classifier *classifier, Module *module)
{
    const ImageFacts *facts = image_facts(module->image);

    classifier->has_program = true;
    classifier->runs_windows |= module_has(module, TRAIT_WINDOWS_UNIX_SIDE);
    classifier->has_plugin |= module->role == MODULE_PLUGIN;
    if (module->role == MODULE_HOST && module_has(module, TRAIT_IN_RUNTIME_FOLDER)) {
        g_autofree char *variant = g_path_get_dirname(module->path);
        g_autofree char *folder = g_path_get_dirname(variant);
        g_autofree char *prefix = g_strconcat(folder, "/", NULL);

        classifier->runtime_folder = g_intern_string(prefix);
    }
    if (!classifier->libc_folder && module_has(module, TRAIT_LIBC)) {
        g_autofree char *folder = g_path_get_dirname(without_usr(module->path));

        classifier->libc_folder = g_intern_string(folder);
    }
    for (const char *const *name = facts->needed; *name; name++)
        want(classifier, *name, module->plugin);
}

bool classifier_runs_windows(const Classifier *classifier)
{
    return classifier->runs_windows;
}

static gboolean is_wanted_by(void *name, void *plugin, void *module)
{
    (void)name;
    return plugin == module;
}

void classifier_note_unload(Classifier *classifier, const Module *module)
{
    if (module->role == MODULE_PLUGIN)
        g_hash_table_foreach_remove(classifier->wanted, is_wanted_by, (void *)module);
}
