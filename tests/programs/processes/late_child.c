/* late_child FIRST SECOND: forks with the first plugin loaded. The child runs it only after the
 * parent has put the second in its place. */
#include <dlfcn.h>
#include <sys/wait.h>

#include "specimen.h"

int main(int argc, char **argv)
{
    int ends[2], status;
    char none;

    REQUIRE(argc == 3 && pipe(ends) == 0);

    void *first = dlopen(argv[1], RTLD_NOW);
    void (*run)(void) = (void (*)(void))dlsym(first, "plugin_main");
    const pid_t child = fork();
    if (child == 0) {
        close(ends[1]);
        REQUIRE(read(ends[0], &none, 1) == 0);
        run();
        _exit(0);
    }
    REQUIRE(dlclose(first) == 0 && dlopen(argv[2], RTLD_NOW));
    close(ends[1]);
    REQUIRE(wait(&status) == child && status == 0);
    return 0;
}
