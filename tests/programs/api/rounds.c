/* rounds PLUGIN COUNT: loads, calls and unloads a plugin, as a subreaper if SUBREAPER is set, and
 * prints what the process holds after the second round and after the last. SIGCHLD ends it. */
#include <dirent.h>
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <malloc.h>
#include <signal.h>
#include <sys/prctl.h>

#include "work.h"

static int count_descriptors(void)
{
    int count = 0;

    for (int fd = 0; fd < 1024; fd++)
        count += fcntl(fd, F_GETFD) >= 0;
    return count;
}

static int count_mappings(void)
{
    const int maps = open("/proc/self/maps", O_RDONLY);
    int count = 0;

    for (char byte; read(maps, &byte, 1) == 1;)
        count += byte == '\n';
    close(maps);
    return count;
}

static void show_holdings(void)
{
    REQUIRE(waitpid(-1, NULL, WNOHANG | __WALL) < 0 && errno == ECHILD);
    say("%d descriptors, %d mappings, %zu B\n", count_descriptors(), count_mappings(),
        mallinfo2().uordblks);
}

static void refuse(int number)
{
    _exit(128 + number);
}

int main(int argc, char **argv)
{
    REQUIRE(argc == 3 && signal(SIGCHLD, refuse) != SIG_ERR);
    REQUIRE(prctl(PR_SET_CHILD_SUBREAPER, getenv("SUBREAPER") != NULL) == 0);
    for (long round = 1, count = atol(argv[2]); round <= count; round++) {
        void *plugin = dlopen(argv[1], RTLD_NOW);

        REQUIRE(plugin);
        ((void (*)(void))dlsym(plugin, "plugin_main"))();
        REQUIRE(waitpid(-1, NULL, WNOHANG) < 0 && errno == ECHILD);
        if (getenv("EXEC"))
            execl(getenv("EXEC"), "host", "-w", "400", "empty", NULL);
        REQUIRE(dlclose(plugin) == 0 && !dlopen(argv[1], RTLD_NOW | RTLD_NOLOAD));
        if (round == 2 || round == count)
            show_holdings();
    }
    return 0;
}
