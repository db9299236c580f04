#include "cli/preload.h"

#include <errno.h>
#include <stdbool.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cli/install.h"

#define SPECIAL_CHARACTERS " :$"

/* Whether only we and root can change what `folder` is or holds. A sticky folder such as /tmp may
 * lie above it, since others cannot remove our entries there. */
static bool is_trusted(const char *folder, bool may_be_sticky)
{
    g_autofree char *parent = g_path_get_dirname(folder);
    struct stat status;

    return lstat(folder, &status) == 0 && S_ISDIR(status.st_mode) &&
           (status.st_uid == 0 || status.st_uid == geteuid()) &&
           (!(status.st_mode & (S_IWGRP | S_IWOTH)) ||
            (may_be_sticky && status.st_mode & S_ISVTX)) &&
           (g_str_equal(parent, folder) || is_trusted(parent, true));
}

static char *link_under(const char *parent, const char *target)
{
    g_autofree char *folder = g_strdup_printf("%s/plugprof-%u", parent, geteuid());
    g_autofree char *digest = g_compute_checksum_for_string(G_CHECKSUM_SHA256, target, -1);
    g_autofree char *link = g_strdup_printf("%s/%.16s", folder, digest);

    if (!g_path_is_absolute(folder) || strpbrk(folder, SPECIAL_CHARACTERS))
        return NULL;
    /* Readable by all, since the host may change its user before it starts another program. */
    if (mkdir(folder, 0755) == 0)
        chmod(folder, 0755);
    if (!is_trusted(folder, false) || (symlink(target, link) != 0 && errno != EEXIST))
        return NULL;
    return g_steal_pointer(&link);
}

static char *plain_path_to(const char *target, GError **error)
{
    /* /tmp comes last, since old files there are often deleted. */
    const char *const parents[] = { "/run", g_getenv("XDG_RUNTIME_DIR") ?: "",
                                    g_get_user_cache_dir(), "/tmp" };
    char *path = strpbrk(target, SPECIAL_CHARACTERS) ? NULL : g_strdup(target);

    for (size_t i = 0; i < G_N_ELEMENTS(parents) && !path; i++)
        path = *parents[i] ? link_under(parents[i], target) : NULL;
    if (!path)
        g_set_error(error, G_FILE_ERROR, G_FILE_ERROR_FAILED,
                    "LD_PRELOAD cannot hold the path %s, and there is no private folder for a link "
                    "to it. Set XDG_RUNTIME_DIR to one, or move plugprof to a path with no space, "
                    "colon or dollar sign",
                    target);
    return path;
}

char *preload_entry(const char *name, GError **error)
{
    g_autofree char *library = install_find(name, arch_native(), error);
    g_autofree char *folder = install_private_folder();
    g_autofree char *plain = library ? plain_path_to(folder, error) : NULL;

    return plain ? g_build_filename(plain, "$PLATFORM", name, NULL) : NULL;
}
