#include "agent/api/program.h"

#include <dlfcn.h>
#include <limits.h>
#include <link.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static char path[2 * PATH_MAX];

/* The loader's origin stays right after a chdir, which its name for a library may not. Unlike
 * dladdr(), neither call takes its lock, which a constructor that waits for us may hold. */
static bool find_own_folder(char folder[PATH_MAX])
{
    struct dl_find_object own;

    if (_dl_find_object(path, &own) != 0 || dlinfo(own.dlfo_link_map, RTLD_DI_ORIGIN, folder) != 0)
        return false;
    (void)snprintf(path, sizeof path, "%s/%s", folder, basename(own.dlfo_link_map->l_name));
    if (!realpath(path, folder))
        return false;
    *strrchr(folder, '/') = 0;
    return true;
}

const char *program_path(void)
{
    static char folder[PATH_MAX];
    const char *named = secure_getenv(PROGRAM_VARIABLE);

    if (named && *named)
        return named;
    if (!find_own_folder(folder))
        return PROGRAM_INSTALLED;

    const char *up = strcmp(basename(folder), "gperftools") == 0 ? "../.." : "..";
    (void)snprintf(path, sizeof path, "%s/%s/../cli/plugprof", folder, up); /* in a build folder */
    if (access(path, X_OK) == 0)
        return path;
    (void)snprintf(path, sizeof path, "%s/%s/" PROGRAM_FROM_PRIVATE_DIR, folder, up);
    return access(path, X_OK) == 0 || access(PROGRAM_INSTALLED, X_OK) != 0 ? path
                                                                           : PROGRAM_INSTALLED;
}
