/* With -DLEAK=NAME, a plugin whose function of that name loses a block from each of three calls on
 * one line. Without, a host that loads each argument in turn under one file name. */
#include <dlfcn.h>
#include <stdio.h>

#include "specimen.h"

#ifdef LEAK
#define LOSE(size) (block = malloc(size))

static FRAME void LEAK(void)
{
    static void *volatile block;

    LOSE(100), LOSE(100), LOSE(100), block = NULL;
    (void)block;
}

__attribute__((constructor)) static void start(void)
{
    LEAK();
}
#else
int main(int argc, char **argv)
{
    for (int i = 1; i < argc; i++) {
        void *plugin = rename(argv[i], "live.so") == 0 ? dlopen("./live.so", RTLD_NOW) : NULL;

        if (!plugin || dlclose(plugin) != 0)
            return 1;
    }
    return 0;
}
#endif
