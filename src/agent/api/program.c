#include "agent/api/program.h"
#include "agent/os/glibc.h"

#include <dlfcn.h>
#include <limits.h>
#include <link.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static char path[2 * PATH_MAX];

/* dladdr1() takes the loader's lock, which a constructor that waits for us may hold. But only it
 * knows a library that dlopen has put in front of libtcmalloc. */
static struct link_map *find_own_map(void)
{
    struct dl_find_object found;
    struct link_map *own = NULL;
    Dl_info info;

    if (glibc_find_object && glibc_find_object(path, &found) == 0)
        return found.dlfo_link_map;
    dladdr1(path, &info, (void **)&own, RTLD_DL_LINKMAP);
    return own;
}

/* The loader's origin stays right after a chdir, which its name for a library may not. */
static bool find_own_folder(char folder[PATH_MAX])
{
    struct link_map *own = find_own_map();

    if (!own || dlinfo(own, RTLD_DI_ORIGIN, folder) != 0)
        return false;
    (void)snprintf(path, sizeof path, "%s/%s", folder, basename(own->l_name));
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
