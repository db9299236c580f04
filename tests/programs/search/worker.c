/* worker PLUGIN: a forked child grows the heap, and frees the only pointers to 100 blocks. */
#include <dlfcn.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

static __attribute__((noinline)) void work(void *(*make)(void))
{
    static void *volatile padding[10];

    for (int i = 0; i < 10; i++)
        padding[i] = calloc(1, 100000);

    void *volatile *list = malloc(50000);
    for (int i = 0; i < 100; i++)
        list[i + 4] = make();
    free((void *)list);
}

int main(int argc, char **argv)
{
    void *plugin = dlopen(argv[argc - 1], RTLD_NOW);

    if (plugin && fork() == 0)
        work((void *(*)(void))dlsym(plugin, "make"));
    wait(NULL);
    return !plugin;
}
