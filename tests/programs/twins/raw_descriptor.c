/* Opens a descriptor by calling libc's own function, past any hook. */
#include <dlfcn.h>

#include "specimen.h"

EXPORT void leave_descriptor(void)
{
    int (*const duplicate)(int) = dlsym(dlopen("libc.so.6", RTLD_NOLOAD | RTLD_LAZY), "dup");
    const int descriptor = duplicate(STDIN_FILENO);

    if (env_long("TIDY", 0))
        close(descriptor);
}
