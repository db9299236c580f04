/* host LIBRARY FUNCTION...: calls each function, and says when it is done. */
#include <dlfcn.h>

#include "specimen.h"

int main(int argc, char **argv)
{
    void *library = dlopen(argv[1], RTLD_NOW);

    REQUIRE(library);
    for (int i = 2; i < argc; i++)
        ((void (*)(void))dlsym(library, argv[i]))();
    REQUIRE(dlclose(library) == 0);
    fputs("host: done\n", stderr);
    return 0;
}
