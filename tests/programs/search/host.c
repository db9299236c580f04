/* host PLUGIN FUNCTION...: calls each function, drops its result, and leaves the plugin loaded. */
#include <dlfcn.h>
#include <stdlib.h>

int main(int argc, char **argv)
{
    void *plugin = dlopen(argv[1], RTLD_NOW);

    for (int i = 2; plugin && i < argc; i++)
        for (int call = 0; call < 100; call++)
            ((void *(*)(long, long, long, long, long, long, long, long))dlsym(plugin, argv[i]))(
                1, 2, 3, 4, 5, 6, 7, 8);
    return !plugin;
}
