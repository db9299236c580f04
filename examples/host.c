/* A minimal plugin host: loads a library, calls its plugin_run(), unloads it, and repeats. */
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>

static int run_once(const char *path)
{
    void *plugin = dlopen(path, RTLD_NOW | RTLD_LOCAL);
    void (*run)(void) = plugin ? (void (*)(void))dlsym(plugin, "plugin_run") : NULL;

    if (run)
        run();
    else
        fprintf(stderr, "host: %s\n", dlerror());
    if (plugin)
        dlclose(plugin);
    return run ? EXIT_SUCCESS : EXIT_FAILURE;
}

int main(int argc, char **argv)
{
    const long rounds = argc == 3 ? strtol(argv[2], NULL, 10) : 1;

    if (argc < 2 || argc > 3 || rounds < 1) {
        fputs("usage: host ./PLUGIN.so [ROUNDS]\n", stderr);
        return EXIT_FAILURE;
    }
    for (long round = 0; round < rounds; round++)
        if (run_once(argv[1]) != EXIT_SUCCESS)
            return EXIT_FAILURE;
    return EXIT_SUCCESS;
}
