/* Loses 10 blocks of 1,000 bytes from the host's allocator, by the function that TAKE names. With
 * LOOK_UP it gets that from dlsym. Only jemalloc's has flags, and the others ignore them. */
#include <dlfcn.h>

#include "specimen.h"

#define QUOTED(name) #name
#define NAME_OF(function) QUOTED(function)

void *TAKE(size_t size, int flags);

EXPORT void plugin_main(void)
{
    for (int i = 0; i < 10; i++) {
#ifdef LOOK_UP
        ((__typeof__(TAKE) *)dlsym(RTLD_DEFAULT, NAME_OF(TAKE)))(1000, 0);
#else
        TAKE(1000, 0);
#endif
    }
}
