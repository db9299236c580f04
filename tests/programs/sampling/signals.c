/* Checks that signals and job control work as they do unwatched. Exits 70 if not. */
#include <pthread.h>
#include <signal.h>
#include <sys/epoll.h>
#include <sys/mman.h>

#include "work.h"

BURNING_FUNCTION(burn_in_child)
BURNING_FUNCTION(burn_after_exec)

static volatile sig_atomic_t received, value;

static void receive(int number, siginfo_t *info, void *context)
{
    (void)number, (void)context;
    received++;
    value = info->si_value.sival_int;
}

static void handlers_get_their_signals(void)
{
    const struct sigaction action = { .sa_sigaction = receive, .sa_flags = SA_SIGINFO };
    const int numbers[] = { SIGUSR1, SIGTRAP, SIGSEGV, SIGRTMIN };

    for (int i = 0; i < 4; i++) {
        REQUIRE(sigaction(numbers[i], &action, NULL) == 0);
        REQUIRE(sigqueue(getpid(), numbers[i], (union sigval){ 40 + i }) == 0);
        REQUIRE(received == i + 1 && value == 40 + i);
    }
}

static void stopped_child_stays_stopped(void)
{
    volatile int *progress =
        mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    const pid_t child = fork();
    int status;

    if (child == 0) {
        raise(SIGSTOP);
        *progress = 1;
        burn_in_child(100);
        _exit(0);
    }
    REQUIRE(waitpid(child, &status, WUNTRACED) == child && WIFSTOPPED(status));
    usleep(50000);
    REQUIRE(*progress == 0 && kill(child, SIGCONT) == 0);
    require_success(child);
}

static void ignored_signal_wakes_nobody(void)
{
    struct epoll_event event;
    const pid_t child = fork();

    if (child == 0) {
        usleep(20000);
        _exit(0);
    }
    REQUIRE(epoll_wait(epoll_create1(0), &event, 1, 100) == 0);
    require_success(child);
}

static void *exec_again(void *program)
{
    execl(program, program, "again", NULL);
    _exit(70);
}

int main(int argc, char **argv)
{
    pthread_t thread;

    if (argc > 1) {
        burn_after_exec(100);
        return 7;
    }
    handlers_get_their_signals();
    stopped_child_stays_stopped();
    ignored_signal_wakes_nobody();
    REQUIRE(pthread_create(&thread, NULL, exec_again, argv[0]) == 0);
    pthread_join(thread, NULL);
    return 70;
}
