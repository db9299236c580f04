/* main_leaves PLUGIN: the main thread ends first, and another then loads and runs the plugin. */
#include <dlfcn.h>
#include <pthread.h>

#include "work.h"

static pthread_t main_thread;

static void *work(void *path)
{
    pthread_join(main_thread, NULL);
    /* The join returns a little before the kernel takes the thread's memory and files away. */
    while (access("/proc/self/cwd", F_OK) == 0)
        usleep(1000);

    void *plugin = dlopen(path, RTLD_NOW);
    REQUIRE(plugin);
    ((void (*)(void))dlsym(plugin, "plugin_main"))();
    return NULL;
}

int main(int argc, char **argv)
{
    pthread_t thread;

    main_thread = pthread_self();
    REQUIRE(pthread_create(&thread, NULL, work, argv[argc - 1]) == 0);
    pthread_exit(NULL);
}
