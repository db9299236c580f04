/* reloading ROUNDS PLUGIN...: a hot reload. It writes each plugin in turn to one name, with one
 * time stamp, runs it and deletes it. Then it waits for the test. */
#include <dlfcn.h>
#include <fcntl.h>
#include <sys/sendfile.h>
#include <sys/stat.h>

#include "work.h"

static void run_copy_of(const char *path)
{
    const int from = open(path, O_RDONLY), to = open("hot.so", O_WRONLY | O_CREAT | O_EXCL, 0700);
    const struct timespec stamps[2] = { { 1700000000, 0 }, { 1700000000, 0 } };

    REQUIRE(sendfile(to, from, NULL, 1 << 30) > 0 && futimens(to, stamps) == 0);
    close(from);
    close(to);

    void *plugin = dlopen("./hot.so", RTLD_NOW);
    REQUIRE(plugin);
    ((void (*)(long))dlsym(plugin, "work"))(1);
    REQUIRE(dlclose(plugin) == 0 && unlink("hot.so") == 0);
}

int main(int argc, char **argv)
{
    for (int round = 0; round < atoi(argv[1]); round++)
        for (int i = 2; i < argc; i++)
            run_copy_of(argv[i]);
    wait_for_test();
    return 0;
}
