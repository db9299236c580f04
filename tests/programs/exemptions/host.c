/* host PLUGIN STEP...: a runtime that never frees what plugins register. A step is one of these, or
 * a function of the plugin to call.
 *
 *   close          unload it
 *   close_at_exit  unload it in an exit handler
 *   open           load it again
 *   repeat         call the next function 20 times, with work of the host's own in between
 *   spin           call the next function 100 times, with nothing in between
 */
#include <dlfcn.h>
#include <string.h>

#include "exemptions/host.h"

static void *plugin;
static void (*volatile host_hook)(void);

EXPORT void host_register(void *data)
{
    void **volatile entry = malloc(40);

    *entry = data;
    entry = NULL;
}

EXPORT void *host_new_object(void)
{
    void *volatile object = malloc(56);

    return object;
}

EXPORT void host_set_hook(void (*hook)(void))
{
    host_hook = hook;
}

static void close_plugin(void)
{
    REQUIRE(dlclose(plugin) == 0);
}

static FRAME void call(const char *name, int times, int works)
{
    void (*function)(void) = (void (*)(void))dlsym(plugin, name);

    for (int i = 0; i < times; i++) {
        void *volatile request = works ? malloc(8) : NULL;

        function();
        free(request);
    }
}

int main(int argc, char **argv)
{
    REQUIRE(plugin = dlopen(argv[1], RTLD_NOW));
    for (int i = 2; i < argc; i++) {
        if (strcmp(argv[i], "close") == 0)
            close_plugin();
        else if (strcmp(argv[i], "close_at_exit") == 0)
            REQUIRE(atexit(close_plugin) == 0);
        else if (strcmp(argv[i], "open") == 0)
            REQUIRE(plugin = dlopen(argv[1], RTLD_NOW));
        else if (strcmp(argv[i], "repeat") == 0)
            call(argv[++i], 20, 1);
        else if (strcmp(argv[i], "spin") == 0)
            call(argv[++i], 100, 0);
        else
            call(argv[i], 1, 0);
    }
    return 0;
}
