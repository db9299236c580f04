/* host SCENE PLUGIN: one thread holds a lock of the loader, while another does what needs none.
 * With -DOLD_GLIBC and -rdynamic, the agent takes its libc for one without _dl_find_object. */
#include <dlfcn.h>
#include <link.h>
#include <pthread.h>
#include <semaphore.h>
#include <string.h>

#include "specimen.h"

#ifdef OLD_GLIBC
EXPORT const char *gnu_get_libc_version(void)
{
    return "2.31";
}
#endif

static sem_t is_listing;

static int stay(struct dl_phdr_info *info, size_t size, void *data)
{
    (void)info, (void)size, (void)data;
    sem_post(&is_listing);
    return pause();
}

static void *list_for_ever(void *unused)
{
    dl_iterate_phdr(stay, NULL);
    return unused;
}

int main(int argc, char **argv)
{
    void *plugin = dlopen(argv[argc - 1], RTLD_NOW);
    pthread_t thread;

    REQUIRE(plugin && dlclose(plugin) == 0);
    if (strcmp(argv[1], "listing") == 0) {
        REQUIRE(sem_init(&is_listing, 0, 0) == 0);
        REQUIRE(pthread_create(&thread, NULL, list_for_ever, NULL) == 0);
        REQUIRE(sem_wait(&is_listing) == 0);
    }
    return 0;
}
