/* A library whose constructor loses 500 bytes. With -DUSER it is a plugin that needs that library,
 * and with -DKEEP='"PATH"' one that keeps it loaded. */
#include <dlfcn.h>

#include "work.h"

__attribute__((constructor)) static void start(void)
{
#if defined KEEP
    REQUIRE(dlclose(dlopen(KEEP, RTLD_NOW | RTLD_NODELETE)) == 0);
#elif !defined USER
    static void *volatile table;

    table = malloc(500);
    ESCAPE(table);
#endif
}
