/* iterating PLUGIN: allocates under the loader's lock, beside a thread that loads and unloads.
 * Prints how many allocations the callback made. */
#include <dlfcn.h>
#include <link.h>
#include <pthread.h>
#include <stdatomic.h>

#include "work.h"

static atomic_bool finished;

ALLOCATING_FUNCTION(allocate_in_callback)

static int visit(struct dl_phdr_info *module, size_t size, void *count)
{
    (void)module, (void)size;
    allocate_in_callback(1);
    ++*(long *)count;
    return 0;
}

static void *reload(void *path)
{
    for (int i = 0; i < 50; i++) {
        void *plugin = dlopen(path, RTLD_NOW);

        REQUIRE(plugin && dlclose(plugin) == 0);
    }
    finished = 1;
    return NULL;
}

int main(int argc, char **argv)
{
    pthread_t thread;
    long count = 0;

    REQUIRE(pthread_create(&thread, NULL, reload, argv[argc - 1]) == 0);
    do {
        dl_iterate_phdr(visit, &count);
        usleep(10); /* The lock is not fair. */
    } while (!finished);
    pthread_join(thread, NULL);
    say("%ld\n", count);
    return 0;
}
