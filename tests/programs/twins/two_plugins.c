/* two_plugins FIRST SECOND nested|crossed: loads both, and unloads them in that order. */
#include <dlfcn.h>

#include "specimen.h"

int main(int argc, char **argv)
{
    void *plugins[] = { dlopen(argv[1], RTLD_NOW), dlopen(argv[2], RTLD_NOW) };
    const int is_nested = *argv[argc - 1] == 'n';

    REQUIRE(plugins[0] && plugins[1]);
    return dlclose(plugins[is_nested]) || dlclose(plugins[!is_nested]);
}
