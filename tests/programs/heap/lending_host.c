/* lending_host STEP...: a host in C, which has no operator new.
 *
 *   open=PATH, global=PATH, lazy=PATH   dlopen it: plainly, with RTLD_GLOBAL, or with RTLD_LAZY
 *   run=PATH                            call its plugin_main
 *   close=PATH                          dlclose it, and print whether it has stayed
 */
#include <dlfcn.h>
#include <string.h>

#include "specimen.h"

static void *find(const char *path)
{
    void *library = dlopen(path, RTLD_LAZY | RTLD_NOLOAD);

    REQUIRE(!library || dlclose(library) == 0);
    return library;
}

static void take_step(const char *verb, const char *path)
{
    if (strcmp(verb, "run") == 0) {
        ((void (*)(void))dlsym(find(path), "plugin_main"))();
    } else if (strcmp(verb, "close") == 0) {
        REQUIRE(dlclose(find(path)) == 0);
        printf("%s %s\n", path, find(path) ? "stays" : "is gone");
    } else {
        REQUIRE(dlopen(path, (strcmp(verb, "lazy") == 0 ? RTLD_LAZY : RTLD_NOW) |
                                 (strcmp(verb, "global") == 0 ? RTLD_GLOBAL : 0)));
    }
}

int main(int argc, char **argv)
{
    for (int i = 1; i < argc; i++) {
        const char *verb = strsep(&argv[i], "=");

        take_step(verb, argv[i]);
    }
    return 0;
}
