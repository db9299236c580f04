#include "agent/os/glibc.h"

#include <gnu/libc-version.h>
#include <string.h>

const char *glibc_single_threaded = "";
int (*glibc_find_object)(void *address, struct dl_find_object *found);

void glibc_find_newer_features(void)
{
    if (glibc_is_at_least("2.32"))
        glibc_single_threaded = dlsym(RTLD_DEFAULT, "__libc_single_threaded") ?: "";
    if (glibc_is_at_least("2.35"))
        glibc_find_object = dlsym(RTLD_DEFAULT, "_dl_find_object");
}

bool glibc_is_at_least(const char *release)
{
    return strverscmp(gnu_get_libc_version(), release) >= 0;
}
