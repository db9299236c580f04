/* A plugin that looks for a symbol in vain, and then opens the library that NEXT names. libc frees
 * its record of the error in the midst of that load. */
#include <dlfcn.h>

#include "work.h"

EXPORT void plugin_main(void)
{
    REQUIRE(!dlsym(RTLD_DEFAULT, "no_such_symbol"));
    REQUIRE(dlclose(dlopen(getenv("NEXT"), RTLD_NOW)) == 0);
}
