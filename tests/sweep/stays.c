/* stays LIBRARY: exits with 0 if the library is still loaded after dlopen and dlclose. */
#include <dlfcn.h>

int main(int argc, char **argv)
{
    void *library = dlopen(argv[argc - 1], RTLD_NOW);

    return !library || dlclose(library) != 0 || !dlopen(argv[argc - 1], RTLD_NOW | RTLD_NOLOAD);
}
