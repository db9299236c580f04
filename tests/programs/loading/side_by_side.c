/* side_by_side PLUGIN OTHER: two threads each load and unload one library, 200 times. */
#include <dlfcn.h>
#include <pthread.h>

#include "specimen.h"

static void *reload(void *path)
{
    for (int i = 0; i < 200; i++) {
        void *library = dlopen(path, RTLD_NOW);

        REQUIRE(library && dlclose(library) == 0);
    }
    return NULL;
}

int main(int argc, char **argv)
{
    pthread_t thread;

    REQUIRE(argc == 3 && pthread_create(&thread, NULL, reload, argv[2]) == 0);
    reload(argv[1]);
    return pthread_join(thread, NULL);
}
