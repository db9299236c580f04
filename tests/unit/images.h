/* Builds and opens the programs of tests/programs/symbols, in a folder that is removed afterwards.
 */
#ifndef PLUGPROF_TESTS_IMAGES_H
#define PLUGPROF_TESTS_IMAGES_H

#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

#include "symbols/image.h"

/* Runs a shell script in the working folder, with $SOURCES set, and returns its output. */
static inline char *run_script(const char *script)
{
    const char *words[] = { "sh", "-ec", script, NULL };
    char *output = NULL;
    int status = -1;

    g_spawn_sync(NULL, (char **)words, NULL, G_SPAWN_SEARCH_PATH, NULL, NULL, &output, NULL,
                 &status, NULL);
    g_assert_cmpint(status, ==, 0);
    return output;
}

/* False, with the test skipped, if the script names a tool that this machine lacks. */
static inline bool build(const char *script)
{
    static const char *const tools[][2] = {
        { "clang", "command -v clang" },
        { "gold", "command -v ld.gold" },
        { "dwz", "command -v dwz" },
        { "mingw32", "command -v x86_64-w64-mingw32-gcc" },
        { "-m32", "echo 'int main() {}' | g++ -m32 -xc++ - -o probe" },
    };

    g_free(run_script("rm -rf ./* .debug"));
    for (size_t i = 0; i < G_N_ELEMENTS(tools); i++) {
        g_autofree char *probe = g_strdup_printf("%s >/dev/null || echo missing", tools[i][1]);
        g_autofree char *missing = strstr(script, tools[i][0]) ? run_script(probe) : NULL;

        if (missing && *missing) {
            g_autofree char *reason = g_strconcat(tools[i][0], " is not installed", NULL);

            g_test_skip(reason);
            return false;
        }
    }
    g_free(run_script(script));
    return true;
}

static inline Image *open_image(const char *name)
{
    const char *const debug_dirs[] = { "symbols", NULL };
    g_autofree char *path = g_canonicalize_filename(name, NULL);
    const int fd = open(path, O_RDONLY);
    Image *image = image_open(fd, &(ImageOrigin){ .path = path, .debug_dirs = debug_dirs }, NULL);

    close(fd);
    g_assert_nonnull(image);
    return image;
}

static inline uint64_t address_of(Image *image, const char *name)
{
    ImageSymbol symbol;

    g_assert_true(image_find_symbol(image, name, &symbol));
    return symbol.address;
}

static inline int run_tests_in_scratch_folder(void)
{
    g_autofree char *relative = g_test_build_filename(G_TEST_DIST, "programs/symbols", NULL);
    g_autofree char *sources = realpath(relative, NULL);
    g_autofree char *folder = g_dir_make_tmp("plugprof-symbols-XXXXXX", NULL);

    g_assert_cmpint(chdir(folder), ==, 0);
    g_setenv("SOURCES", sources ? sources : "", TRUE);
    g_setenv("SCRATCH", folder, TRUE);

    const int status = g_test_run();

    g_free(run_script("rm -r \"$SCRATCH\""));
    return status;
}

#endif
