/* A host and, with -DPLUGIN, its deep-bound plugin. Each frees 100 blocks that the other made. */
#include <dlfcn.h>

#include "work.h"

#ifdef PLUGIN
EXPORT void *plugin_trade(void *block)
{
    free(block);
    return malloc(200);
}
#else
static FRAME void host_trade(void *(*trade)(void *))
{
    free(trade(malloc(300)));
}

int main(int argc, char **argv)
{
    void *plugin = dlopen(argv[argc - 1], RTLD_LAZY | RTLD_DEEPBIND);

    REQUIRE(plugin);
    void *trade = dlsym(plugin, "plugin_trade");
    for (int i = 0; i < 100; i++)
        host_trade((void *(*)(void *))trade);
    return dlclose(plugin);
}
#endif
