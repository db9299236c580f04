/* With -DPLUGIN, a plugin in which all calls return. Otherwise its host: many_calls PLUGIN FUNCTION
 * LOADS runs the function in each of so many loads, each at a new address. */
#include <dlfcn.h>
#include <pthread.h>
#include <sys/mman.h>

#include "specimen.h"

#ifdef PLUGIN
enum { THREADS = 300 };

static pthread_barrier_t all_inside;

static FRAME void descend(int depth) // NOLINT(misc-no-recursion)
{
    if (depth > 1)
        descend(depth - 1);
    else
        pthread_barrier_wait(&all_inside);
    ESCAPE(0);
}

static void *work(void *unused)
{
    descend(20);
    return unused;
}

EXPORT void in_many_threads(void)
{
    pthread_t threads[THREADS];

    pthread_barrier_init(&all_inside, NULL, THREADS);
    for (int i = 0; i < THREADS; i++)
        REQUIRE(pthread_create(&threads[i], NULL, work, NULL) == 0);
    for (int i = 0; i < THREADS; i++)
        pthread_join(threads[i], NULL);
}

EXPORT void in_depth(void)
{
    pthread_barrier_init(&all_inside, NULL, 1);
    descend(100000);
}

#define TEN(code) code code code code code code code code code code

EXPORT void from_many_places(void)
{
    pthread_barrier_init(&all_inside, NULL, 1);
    TEN(TEN(descend(1); descend(1);))
}
#else
int main(int argc, char **argv)
{
    for (long left = strtol(argv[argc - 1], NULL, 10); left > 0; left--) {
        void *library = dlopen(argv[1], RTLD_NOW);
        void (*function)(void) = dlsym(library, argv[2]);

        function();
        dlclose(library);
        REQUIRE(mmap((void *)((uintptr_t)function & -(uintptr_t)sysconf(_SC_PAGESIZE)), 1,
                     PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) != MAP_FAILED);
    }
    return 0;
}
#endif
