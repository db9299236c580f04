/* host STEP...: takes each step in turn. A word with a dot in it names a plugin to load.
 *
 *   plain, deep, namespace   how to load from here on: dlopen, RTLD_DEEPBIND or dlmopen
 *   lazy, deep_lazy          the same as plain and deep, with RTLD_LAZY
 *   run, close               call the latest plugin's plugin_main; unload it
 *   where                    print the address of its plugin_main
 *   wait                     print "ready" and wait for a line
 */
#include <dlfcn.h>
#include <string.h>

#include "work.h"

static void *load(const char *path, const char *how)
{
    const int flags =
        (strstr(how, "lazy") ? RTLD_LAZY : RTLD_NOW) | (strstr(how, "deep") ? RTLD_DEEPBIND : 0);
    void *plugin =
        strcmp(how, "namespace") == 0 ? dlmopen(LM_ID_NEWLM, path, flags) : dlopen(path, flags);

    if (!plugin)
        say("%s\n", dlerror());
    REQUIRE(plugin);
    return plugin;
}

int main(int argc, char **argv)
{
    const char *how = "plain";
    void *plugin = NULL;

    for (int i = 1; i < argc; i++) {
        if (strchr(argv[i], '.'))
            plugin = load(argv[i], how);
        else if (strcmp(argv[i], "run") == 0)
            ((void (*)(void))dlsym(plugin, "plugin_main"))();
        else if (strcmp(argv[i], "close") == 0)
            REQUIRE(plugin && dlclose(plugin) == 0);
        else if (strcmp(argv[i], "where") == 0)
            say("%p\n", dlsym(plugin, "plugin_main"));
        else if (strcmp(argv[i], "wait") == 0)
            wait_for_test();
        else
            how = argv[i];
    }
    return 0;
}
