/* confined HOW PLUGIN: loads the plugin and confines itself in that way, as servers and sandboxes
 * do. It then runs the plugin itself, in a new thread, and in a forked child. */
#include <dlfcn.h>
#include <pthread.h>
#include <sched.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/resource.h>

#include "work.h"

enum { NOBODY = 65534 };

static void confine(const char *how)
{
    const struct rlimit none = { 0, 0 };

    if (strcmp(how, "user") == 0)
        REQUIRE(setgid(NOBODY) == 0 && setuid(NOBODY) == 0);
    else if (strcmp(how, "chroot") == 0)
        REQUIRE(chroot(".") == 0);
    else if (strcmp(how, "network") == 0)
        REQUIRE(unshare(CLONE_NEWNET) == 0);
    else if (strcmp(how, "undumpable") == 0)
        REQUIRE(prctl(PR_SET_DUMPABLE, 0) == 0);
    else if (strcmp(how, "descriptors") == 0)
        REQUIRE(setrlimit(RLIMIT_NOFILE, &none) == 0);
    else
        REQUIRE(strcmp(how, "file_size") == 0 && setrlimit(RLIMIT_FSIZE, &none) == 0);
}

static void *run(void *entry)
{
    ((void (*)(void))entry)();
    return NULL;
}

int main(int argc, char **argv)
{
    void *plugin = argc == 3 ? dlopen(argv[2], RTLD_NOW) : NULL;
    pthread_t thread;

    REQUIRE(plugin);
    void *entry = dlsym(plugin, "plugin_main");
    confine(argv[1]);

    run(entry);
    REQUIRE(pthread_create(&thread, NULL, run, entry) == 0 && pthread_join(thread, NULL) == 0);
    const pid_t child = fork();
    if (child == 0) {
        run(entry);
        _exit(0);
    }
    require_success(child);
    return 0;
}
