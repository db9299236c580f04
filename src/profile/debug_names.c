#include "profile/debug_names.h"

#include <errno.h>
#include <fts.h>
#include <string.h>

#include "symbols/image.h"

typedef struct {
    Profile *profile;
    const char *const *folders;
    bool *is_matched; /* by module */
    char **refusals;  /* by module */
    GPtrArray *messages;
} DebugSearch;

typedef struct {
    Profile *profile;
    GArray *sources; /* ProfileSource */
} Lookup;

static void add_level(const SourceLevel *level, void *data)
{
    const Lookup *lookup = data;
    const ProfileSource source = { .function = profile_intern(lookup->profile, level->function),
                                   .symbol = profile_intern(lookup->profile, level->symbol),
                                   .file = profile_intern(lookup->profile, level->file),
                                   .line = level->line };

    g_array_append_val(lookup->sources, source);
}

static void name_frame(const Lookup *lookup, Image *image, uint32_t number)
{
    Profile *profile = lookup->profile;
    ProfileFrame *frame = &g_array_index(profile->frames, ProfileFrame, number);

    if (frame->source_count &&
        g_array_index(profile->sources, ProfileSource, frame->first_source).line)
        return;
    g_array_set_size(lookup->sources, 0);
    image_describe(image, frame->address, add_level, (Lookup *)lookup);
    if (lookup->sources->len)
        frame->first_source = frame->source_count = 0;
    for (guint i = 0; i < lookup->sources->len; i++)
        profile_name_frame(profile, number, &g_array_index(lookup->sources, ProfileSource, i));
}

static void name_frames(Profile *profile, Image *image)
{
    const char *build_id = profile_intern(profile, image_facts(image)->build_id);
    g_autoptr(GArray) sources = g_array_new(false, false, sizeof(ProfileSource));

    for (guint frame = 1; frame < profile->frames->len; frame++)
        if (profile_module(profile, profile_frame(profile, frame)->module)->build_id == build_id)
            name_frame(&(Lookup){ profile, sources }, image, frame);
}

static bool is_pdb_for(const ProfileModule *module, const char *file_name)
{
    const char *dot = strrchr(file_name, '.'), *own_dot = strrchr(module->name, '.');

    return dot && own_dot && g_ascii_strcasecmp(dot, ".pdb") == 0 &&
           dot - file_name == own_dot - module->name &&
           g_ascii_strncasecmp(module->name, file_name, (size_t)(dot - file_name)) == 0;
}

/* plugin.so, plugin.so.debug, plugin.debug, plugin.pdb, or its place under .build-id. */
static bool is_named_for(const ProfileModule *module, const char *file_name)
{
    const char *dot = strrchr(file_name, '.');
    const bool has_suffix = dot && g_strv_contains((const char *[]){ ".debug", ".dbg", NULL }, dot);
    const size_t stem = has_suffix ? (size_t)(dot - file_name) : strlen(file_name);

    if (is_pdb_for(module, file_name))
        return true;
    if (strncmp(module->name, file_name, stem) == 0 &&
        (!module->name[stem] || (has_suffix && g_str_has_prefix(module->name + stem, ".so"))))
        return true;
    return strlen(module->build_id) == stem + 2 &&
           strncmp(module->build_id + 2, file_name, stem) == 0;
}

static char *refusal(const ProfileModule *module, const char *path, const Image *image)
{
    if (!image)
        return g_strdup_printf(
            "refused %s: it cannot be read as an ELF file, a PE file or a PDB. Copy it again",
            path);
    if (!*module->build_id)
        return g_strdup_printf("refused %s: %s has no build id to match it by. Link it with "
                               "-Wl,--build-id",
                               path, module->name);

    const char *build_id = image_facts(image)->build_id;
    return g_strdup_printf("refused %s: it does not match. Its build id is %s, and the recorded %s "
                           "has %s. Give the debug file of that build",
                           path, *build_id ? build_id : "missing", module->name, module->build_id);
}

static void add_message(GPtrArray *messages, const char *message)
{
    if (message && !g_ptr_array_find_with_equal_func(messages, message, g_str_equal, NULL))
        g_ptr_array_add(messages, g_strdup(message));
}

static void try_file(const DebugSearch *search, const char *path, const char *name)
{
    g_autoptr(Image) image = image_open_path(path, search->folders);
    bool is_wanted = false;

    for (guint number = 1; number < search->profile->modules->len; number++) {
        const ProfileModule *module = profile_module(search->profile, number);

        if (image && *module->build_id &&
            strcmp(module->build_id, image_facts(image)->build_id) == 0)
            is_wanted = search->is_matched[number] = true;
        else if (!search->refusals[number] && is_named_for(module, name))
            search->refusals[number] = refusal(module, path, image);
    }
    if (is_wanted) {
        name_frames(search->profile, image);
        add_message(search->messages, image_problem(image));
    }
}

static bool search_folder(const DebugSearch *search, char *folder, GError **error)
{
    FTS *tree =
        access(folder, R_OK) == 0
            ? fts_open((char *[]){ folder, NULL }, FTS_PHYSICAL | FTS_COMFOLLOW | FTS_NOCHDIR, NULL)
            : NULL;
    if (!tree) {
        g_set_error(error, G_FILE_ERROR, g_file_error_from_errno(errno),
                    "cannot read --debug-dir %s: %s. Name the folder that holds the debug files",
                    folder, g_strerror(errno));
        return false;
    }

    for (const FTSENT *entry; (entry = fts_read(tree));)
        if (g_file_test(entry->fts_path, G_FILE_TEST_IS_REGULAR))
            try_file(search, entry->fts_path, entry->fts_name);
    fts_close(tree);
    return true;
}

/* Takes the refusals. One matters only where no file matched: a stripped copy may lie beside it. */
static GPtrArray *take_refusals(const DebugSearch *search)
{
    GPtrArray *messages = search->messages;
    bool any_match = false;

    for (guint number = 1; number < search->profile->modules->len; number++) {
        g_autofree char *message = search->refusals[number];

        any_match |= search->is_matched[number];
        if (!search->is_matched[number])
            add_message(messages, message);
    }
    if (!any_match && !messages->len)
        g_ptr_array_add(messages, g_strdup("no file under --debug-dir has the build id of a "
                                           "recorded library. `readelf -n FILE` shows a file's"));
    return messages;
}

GPtrArray *profile_add_debug_names(Profile *profile, char *const *folders, GError **error)
{
    g_autofree bool *is_matched = g_new0(bool, profile->modules->len);
    g_autofree char **refusals = g_new0(char *, profile->modules->len);
    const DebugSearch search = { profile, (const char *const *)folders, is_matched, refusals,
                                 g_ptr_array_new_with_free_func(g_free) };

    while (*folders && search_folder(&search, *folders, error))
        folders++;

    g_autoptr(GPtrArray) messages = take_refusals(&search);
    return *folders ? NULL : g_steal_pointer(&messages);
}
