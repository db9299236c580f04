/* Loads, runs and unloads a plugin. Prints the CPU time of the dlopen, in nanoseconds. */
#include <dlfcn.h>
#include <stdio.h>
#include <time.h>

#include "specimen.h"

static long long cpu_time(void)
{
    struct timespec now;

    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return now.tv_sec * 1000000000LL + now.tv_nsec;
}

int main(int argc, char **argv)
{
    REQUIRE(argc == 2);

    const long long start = cpu_time();
    void *plugin = dlopen(argv[1], RTLD_NOW);
    printf("%lld\n", cpu_time() - start);
    REQUIRE(plugin);
    ((void (*)(void))dlsym(plugin, "plugin_run"))();
    return dlclose(plugin);
}
