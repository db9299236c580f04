// With -DFOR_HOST, a library that has operator new and no other. Otherwise a plugin that has new[].
// Neither needs the C++ runtime.
#include "specimen.h"

#ifdef FOR_HOST
void *operator new(size_t size)
{
    return malloc(size);
}
#else
void *operator new[](size_t size)
{
    say("the plugin's own new[]\n");
    return malloc(size);
}

EXPORT void plugin_main()
{
    ESCAPE(operator new[](1));
}
#endif
