/* Makes 10 allocations in its constructor, and 100 in plugin_main, which then burns BURN_MS.
 * -DPREFIX=word changes the names of the functions that do it. */
#include "work.h"

#ifndef PREFIX
#define PREFIX plugin
#endif
#define JOIN(prefix, suffix) prefix##_##suffix
#define JOINED(prefix, suffix) JOIN(prefix, suffix)
#define NAME(suffix) JOINED(PREFIX, suffix)

ALLOCATING_FUNCTION(NAME(allocate))
BURNING_FUNCTION(NAME(burn))

__attribute__((constructor)) static void NAME(construct)(void)
{
    NAME(allocate)(10);
}

EXPORT void plugin_main(void)
{
    NAME(allocate)(100);
    NAME(burn)(env_long("BURN_MS", 0));
}
