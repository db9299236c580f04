/* Prints what a process could notice of a profiler: descriptors, threads, children, timers,
 * signal handling and limits. */
#include <fcntl.h>
#include <signal.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/time.h>

#include "work.h"

ALLOCATING_FUNCTION(allocate)

static void print_signals(void)
{
    sigset_t blocked;
    stack_t stack;

    sigprocmask(SIG_BLOCK, NULL, &blocked);
    for (int number = 1; number <= SIGRTMAX; number++) {
        struct sigaction action;

        if (sigaction(number, NULL, &action) == 0 && action.sa_handler != SIG_DFL)
            say("signal %d is %s\n", number, action.sa_handler == SIG_IGN ? "ignored" : "caught");
        if (sigismember(&blocked, number))
            say("signal %d is blocked\n", number);
    }
    sigaltstack(NULL, &stack);
    say("alternate stack of %zu bytes\n", stack.ss_size);
}

int main(void)
{
    struct stat tasks;

    allocate(1000);
    for (int fd = 0; fd < 4096; fd++)
        if (fcntl(fd, F_GETFD) >= 0)
            say("descriptor %d\n", fd);
    REQUIRE(stat("/proc/self/task", &tasks) == 0);
    say("%d threads\n", (int)tasks.st_nlink - 2);
    say("children: %s\n", waitpid(-1, NULL, WNOHANG | __WALL) < 0 ? "none" : "some");
    for (int which = ITIMER_REAL; which <= ITIMER_PROF; which++) {
        struct itimerval timer;

        getitimer(which, &timer);
        say("timer %d: %ld\n", which, (long)timer.it_interval.tv_usec);
    }
    for (int which = 0; which < RLIM_NLIMITS; which++) {
        struct rlimit limit;

        getrlimit(which, &limit);
        say("limit %d: %lld\n", which, (long long)limit.rlim_cur);
    }
    print_signals();
    return 0;
}
