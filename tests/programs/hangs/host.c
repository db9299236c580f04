/* host PLUGIN FUNCTION [THEN]: calls the plugin's function, and then does as told:
 *
 * wait    says "ready", and waits for ever
 * serve   the same, but unloads the plugin and exits at SIGTERM
 * cull    forks a worker, kills it, and unloads the plugin
 * daemon  leaves a child behind in a session of its own, prints its pid, and exits */
#include <dlfcn.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "specimen.h"

static void wait_for_ever(void)
{
    for (;;)
        pause();
}

static void say_ready(void)
{
    REQUIRE(write(STDOUT_FILENO, "ready\n", 6) == 6);
}

static void serve(void)
{
    sigset_t term;
    int number;

    sigemptyset(&term);
    sigaddset(&term, SIGTERM);
    sigprocmask(SIG_BLOCK, &term, NULL);
    say_ready();
    sigwait(&term, &number);
}

static pid_t start_worker(void)
{
    const pid_t child = fork();

    if (child == 0) {
        setsid();
        wait_for_ever();
    }
    return child;
}

int main(int argc, char **argv)
{
    REQUIRE(argc > 2);

    const char *then = argc > 3 ? argv[3] : "";
    void *plugin = dlopen(argv[1], RTLD_NOW);
    REQUIRE(plugin);
    ((void (*)(void))dlsym(plugin, argv[2]))();

    if (strcmp(then, "wait") == 0) {
        say_ready();
        wait_for_ever();
    } else if (strcmp(then, "serve") == 0) {
        serve();
    } else if (strcmp(then, "cull") == 0) {
        const pid_t child = start_worker();

        kill(child, SIGKILL);
        waitpid(child, NULL, 0);
    } else if (strcmp(then, "daemon") == 0) {
        printf("%d\n", start_worker());
    }
    return dlclose(plugin);
}
