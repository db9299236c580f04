/* Each kind of wait times out, and no sooner than it should, while ignored signals keep coming. */
#include <errno.h>
#include <signal.h>
#include <sys/epoll.h>
#include <sys/sem.h>
#include <sys/socket.h>
#include <time.h>

#include "specimen.h"

enum { TIMEOUT_MS = 40, TICK_MS = 10 };

static long long now_ms(void)
{
    struct timespec now;

    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1000LL + now.tv_nsec / 1000000;
}

/* Twice, since a call must not inherit the deadline of the one before. */
#define REQUIRE_TIMEOUT(condition)                         \
    for (int round = 0; round < 2; round++) {              \
        const long long start = now_ms();                  \
                                                           \
        REQUIRE(condition);                                \
        REQUIRE(now_ms() - start >= TIMEOUT_MS - TICK_MS); \
    }

static void send_often(int signal, long nanoseconds)
{
    struct sigevent event = { .sigev_notify = SIGEV_SIGNAL, .sigev_signo = signal };
    const struct itimerspec period = { { 0, nanoseconds }, { 0, nanoseconds } };
    timer_t timer;

    REQUIRE(timer_create(CLOCK_MONOTONIC, &event, &timer) == 0);
    REQUIRE(timer_settime(timer, 0, &period, NULL) == 0);
}

static void do_nothing(int signal)
{
    (void)signal;
}

int main(void)
{
    static char data[4 << 20];
    const struct timespec time = { 0, TIMEOUT_MS * 1000000 };
    const struct timeval socket_time = { 0, TIMEOUT_MS * 1000 };
    const pid_t host = getpid();
    const int poller = epoll_create1(0);
    struct epoll_event event;
    sigset_t none;
    int ends[2];

    sigemptyset(&none);
    REQUIRE(socketpair(AF_UNIX, SOCK_STREAM, 0, ends) == 0);
    REQUIRE(setsockopt(ends[0], SOL_SOCKET, SO_RCVTIMEO, &socket_time, sizeof socket_time) == 0);
    REQUIRE(setsockopt(ends[0], SOL_SOCKET, SO_SNDTIMEO, &socket_time, sizeof socket_time) == 0);
    alarm(20);
    if (fork() == 0) {
        while (getppid() == host && kill(host, SIGWINCH) == 0)
            usleep(500);
        _exit(0);
    }

    REQUIRE_TIMEOUT(epoll_wait(poller, &event, 1, TIMEOUT_MS) == 0)
    REQUIRE_TIMEOUT(epoll_pwait(poller, &event, 1, TIMEOUT_MS, &none) == 0)
    REQUIRE_TIMEOUT(sigtimedwait(&none, NULL, &time) == -1 && errno == EAGAIN)
    REQUIRE_TIMEOUT(recv(ends[0], data, 1, 0) == -1 && errno == EAGAIN)
    REQUIRE(write(ends[0], data, sizeof data) > 0);
    REQUIRE_TIMEOUT(write(ends[0], data, sizeof data) == -1 && errno == EAGAIN)

    const int semaphore = semget(IPC_PRIVATE, 1, 0600);
    const int result = semtimedop(semaphore, &(struct sembuf){ .sem_op = -1 }, 1, &time);
    const int error = errno;
    REQUIRE(semctl(semaphore, 0, IPC_RMID) == 0 && result == -1 && error == EAGAIN);

    /* A handler still ends such a wait. */
    signal(SIGUSR1, do_nothing);
    send_often(SIGUSR1, TIMEOUT_MS * 1000000);
    REQUIRE(epoll_wait(poller, &event, 1, 60000) == -1 && errno == EINTR);
    say("done\n");
    return 0;
}
