/* Steps the plugin that it is given until it is ended. */
#include <dlfcn.h>
#include <stdio.h>
#include <unistd.h>

int main(int argc, char **argv)
{
    void *plugin = argc == 2 ? dlopen(argv[1], RTLD_NOW) : NULL;
    void (*step)(void) = plugin ? (void (*)(void))dlsym(plugin, "plugin_step") : NULL;

    if (!step)
        return 1;
    (void)puts("host started");
    (void)fflush(stdout);
    for (;;) {
        step();
        usleep(5000);
    }
}
