#include "cli/install.h"

#include <errno.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static char *private_folder(void)
{
    g_autofree char *program = g_file_read_link("/proc/self/exe", NULL);
    g_autofree char *folder = g_path_get_dirname(program ?: "");
    g_autofree char *in_build = g_canonicalize_filename("../agent", folder);
    g_autofree char *sign = g_build_filename(in_build, "x86_64", AGENT_FILE, NULL);

    if (g_file_test(sign, G_FILE_TEST_EXISTS))
        return g_steal_pointer(&in_build);
    return g_canonicalize_filename(PRIVATE_DIR_FROM_BINDIR, folder);
}

char *install_find(const char *name, unsigned word_size, GError **error)
{
    g_autofree char *folder = private_folder();
    g_autofree char *path =
        g_build_filename(folder, word_size == 4 ? "i686" : "x86_64", name, NULL);

    if (g_file_test(path, G_FILE_TEST_EXISTS))
        return g_steal_pointer(&path);
    g_set_error(error, G_FILE_ERROR, G_FILE_ERROR_FAILED, "%s is missing. %s", path,
                word_size == 4
                    ? "Install a 32-bit toolchain (Debian: gcc-multilib) and build "
                      "plugprof again"
                    : "Install plugprof again, and keep its bin and lib folders together");
    return NULL;
}

/* Readable by all, since the host may change its user before it starts another program. */
static char *make_plain_link(const char *target, GError **error)
{
    char folder[] = "/tmp/plugprof-XXXXXX";
    const bool made = g_mkdtemp(folder) && chmod(folder, 0755) == 0;
    g_autofree char *link = g_build_filename(folder, "lib", NULL);

    if (made && symlink(target, link) == 0)
        return g_steal_pointer(&link);
    g_set_error(error, G_FILE_ERROR, G_FILE_ERROR_FAILED,
                "LD_PRELOAD cannot hold the path %s, and no link to it can be made in /tmp: %s. "
                "Move plugprof to a path with no space, colon or dollar sign",
                target, g_strerror(errno));
    return NULL;
}

bool preload_init(Preload *preload, const char *name, GError **error)
{
    g_autofree char *wide = install_find(name, 8, error);
    g_autofree char *folder = private_folder();

    *preload = (Preload){ NULL };
    if (!wide || (strpbrk(folder, " :$") && !(preload->link = make_plain_link(folder, error))))
        return false;
    preload->entry = g_build_filename(preload->link ?: folder, "$PLATFORM", name, NULL);
    return true;
}

void preload_clear(Preload *preload)
{
    if (preload->link) {
        g_autofree char *folder = g_path_get_dirname(preload->link);

        unlink(preload->link);
        rmdir(folder);
    }
    g_free(preload->link);
    g_free(preload->entry);
}
