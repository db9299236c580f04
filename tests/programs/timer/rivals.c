/* rivals KIND ORDER: an interval timer of the host's own (real, virtual or prof) repeats while it
 * spends 300 ms in burn(). A second thread starts before it, after it, or never. Fails if a handler
 * runs on another stack than the first thread's. */
#include <pthread.h>
#include <signal.h>
#include <string.h>
#include <sys/time.h>

#include "specimen.h"

static uintptr_t main_frame;
static volatile sig_atomic_t calls, calls_elsewhere;

static void on_signal(int number)
{
    (void)number;
    calls++;
    if (main_frame - (uintptr_t)__builtin_frame_address(0) > 64 << 10)
        calls_elsewhere++;
}

static void *idle(void *unused)
{
    pause();
    return unused;
}

static void start_thread(void)
{
    sigset_t all, before;
    pthread_t thread;

    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, &before);
    REQUIRE(pthread_create(&thread, NULL, idle, NULL) == 0);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
}

FRAME static void burn(void)
{
    SPIN_MS(300);
}

int main(int argc, char **argv)
{
    const struct sigaction action = { .sa_handler = on_signal };

    REQUIRE(argc == 3);
    main_frame = (uintptr_t)__builtin_frame_address(0);
    sigaction(SIGALRM, &action, NULL);
    sigaction(SIGVTALRM, &action, NULL);
    sigaction(SIGPROF, &action, NULL);
    if (strcmp(argv[2], "before") == 0)
        start_thread();
    REQUIRE(setitimer(strcmp(argv[1], "real") == 0   ? ITIMER_REAL
                      : strcmp(argv[1], "prof") == 0 ? ITIMER_PROF
                                                     : ITIMER_VIRTUAL,
                      &(struct itimerval){ { 0, 300 }, { 0, 300 } }, NULL) == 0);
    if (strcmp(argv[2], "after") == 0)
        start_thread();
    burn();
    REQUIRE(calls && !calls_elsewhere);
    return 0;
}
