#include "cli/view/builds.h"

#include <string.h>

#include "recording/reader.h"

/* A folder may hold logs too. But a file that is named like a recording, or cannot be read, may be
 * a run that failed: it is passed on, to be refused with the reason. */
static bool is_run(const char *path)
{
    if (!g_file_test(path, G_FILE_TEST_IS_REGULAR))
        return false;

    g_autoptr(GError) error = NULL;
    g_autoptr(RecordingReader) reader = recording_reader_open(path, &error);
    return reader || g_str_has_suffix(path, ".plugprof") ||
           !g_error_matches(error, G_FILE_ERROR, G_FILE_ERROR_INVAL);
}

static int compare_paths(const void *a, const void *b)
{
    return strverscmp(*(char *const *)a, *(char *const *)b);
}

static bool add_runs(GPtrArray *paths, const char *operand, GError **error)
{
    if (!g_file_test(operand, G_FILE_TEST_IS_DIR)) {
        g_ptr_array_add(paths, g_strdup(operand));
        return true;
    }

    g_autoptr(GDir) folder = g_dir_open(operand, 0, error);
    if (!folder)
        return false;

    g_autoptr(GPtrArray) runs = g_ptr_array_new_with_free_func(g_free);
    for (const char *name; (name = g_dir_read_name(folder));) {
        g_autofree char *path = g_build_filename(operand, name, NULL);

        if (*name != '.' && is_run(path))
            g_ptr_array_add(runs, g_steal_pointer(&path));
    }
    if (!runs->len) {
        g_set_error(error, G_FILE_ERROR, G_FILE_ERROR_NOENT,
                    "the folder %s has no recording. Record each run into it with -o", operand);
        return false;
    }
    g_ptr_array_sort(runs, compare_paths);
    g_ptr_array_extend_and_steal(paths, g_steal_pointer(&runs));
    return true;
}

Profile *builds_load(const InputOptions *options, const char *before, const char *after,
                     GError **error)
{
    g_autoptr(GPtrArray) paths = g_ptr_array_new_with_free_func(g_free);

    if (!add_runs(paths, before, error))
        return NULL;

    const guint first_after = paths->len;
    if (!add_runs(paths, after, error))
        return NULL;

    Profile *profile = input_load(options, (char **)paths->pdata, (int)paths->len, error);
    if (profile)
        profile->first_after = first_after;
    return profile;
}
