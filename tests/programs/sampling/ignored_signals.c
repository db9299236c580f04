/* ignored_signals PLUGIN ROUNDS: the main thread loads and unloads, while a child process sends
 * signals that are ignored. They must not wake the other thread, which waits all the while. */
#include <dlfcn.h>
#include <pthread.h>
#include <signal.h>
#include <sys/epoll.h>
#include <sys/wait.h>

#include "specimen.h"

static void *wait_for_input(void *fd)
{
    struct epoll_event event = { EPOLLIN };
    const int poller = epoll_create1(0);

    REQUIRE(epoll_ctl(poller, EPOLL_CTL_ADD, *(int *)fd, &event) == 0);
    REQUIRE(epoll_wait(poller, &event, 1, -1) == 1);
    return NULL;
}

int main(int argc, char **argv)
{
    const pid_t host = getpid();
    pthread_t waiter;
    int ends[2];

    REQUIRE(argc == 3 && pipe(ends) == 0 && signal(SIGHUP, SIG_IGN) != SIG_ERR);
    REQUIRE(pthread_create(&waiter, NULL, wait_for_input, &ends[0]) == 0);

    const pid_t sender = fork();
    if (sender == 0) {
        while (getppid() == host && kill(host, SIGCHLD) == 0 && kill(host, SIGHUP) == 0)
            usleep(50);
        _exit(0);
    }
    for (int round = atoi(argv[2]); round > 0; round--) {
        void *plugin = dlopen(argv[1], RTLD_NOW);

        REQUIRE(plugin && dlclose(plugin) == 0);
    }
    REQUIRE(kill(sender, SIGKILL) == 0 && waitpid(sender, NULL, 0) == sender);
    REQUIRE(write(ends[1], "", 1) == 1 && pthread_join(waiter, NULL) == 0);
    say("done\n");
    return 0;
}
