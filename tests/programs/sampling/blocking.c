/* Makes each kind of blocking call again and again between bursts of work, so that a sampler which
 * stops running threads meets it on its way into the kernel. Each call must wait its whole time, or
 * move all of its bytes. The argument is the number of rounds. */
#include <errno.h>
#include <linux/aio_abi.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <sys/epoll.h>
#include <sys/random.h>
#include <sys/select.h>
#include <sys/sem.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/uio.h>

#include "specimen.h"

enum { WAIT_NS = 1000000, BULK = 1 << 20 };

static const struct timespec wait_time = { 0, WAIT_NS };
static char bytes[BULK];
static int semaphores;

static int64_t now(void)
{
    struct timespec time;

    clock_gettime(CLOCK_MONOTONIC, &time);
    return (int64_t)time.tv_sec * 1000000000 + time.tv_nsec;
}

#define WAITS(condition)                       \
    do {                                       \
        SPIN(rand() % 20000);                  \
        const int64_t start = now();           \
        REQUIRE(condition);                    \
        REQUIRE(now() - start >= WAIT_NS / 2); \
    } while (0)
#define TIMES_OUT(call) WAITS((call) < 0 && errno == EAGAIN)
#define MOVES_ALL(call)          \
    do {                         \
        SPIN(rand() % 20000);    \
        REQUIRE((call) == BULK); \
    } while (0)

static void *drain(void *descriptor)
{
    char buffer[1 << 16];

    while (read((int)(intptr_t)descriptor, buffer, sizeof buffer) > 0)
        continue;
    return NULL;
}

static void *fill(void *descriptor)
{
    static const char zeros[1 << 14];

    while (write((int)(intptr_t)descriptor, zeros, sizeof zeros) > 0)
        continue;
    return NULL;
}

static void start(void *(*function)(void *), int descriptor)
{
    pthread_t thread;

    REQUIRE(pthread_create(&thread, NULL, function, (void *)(intptr_t)descriptor) == 0);
}

static void wait_in_every_way(int epoll, int quiet, aio_context_t context)
{
    struct epoll_event event;
    struct io_event completion;
    sigset_t unsent;

    sigemptyset(&unsent);
    sigaddset(&unsent, SIGUSR2);
    WAITS(nanosleep(&wait_time, NULL) == 0);
    WAITS(poll(NULL, 0, 1) == 0);
    WAITS(ppoll(NULL, 0, &wait_time, &unsent) == 0);
    WAITS(select(0, NULL, NULL, NULL, &(struct timeval){ 0, WAIT_NS / 1000 }) == 0);
    WAITS(epoll_wait(epoll, &event, 1, 1) == 0);
    WAITS(epoll_pwait(epoll, &event, 1, 1, &unsent) == 0);
    WAITS(syscall(SYS_io_getevents, context, 1, 1, &completion, &wait_time) == 0);
    TIMES_OUT(sigtimedwait(&unsent, NULL, &wait_time));
    TIMES_OUT(semtimedop(semaphores, &(struct sembuf){ 0, -1, 0 }, 1, &wait_time));
    REQUIRE(recv(quiet, bytes, 1, 0) < 0 && errno == EAGAIN); /* its timeout is in whole ticks */
}

static void transfer_in_every_way(int pipe_in, int stream)
{
    struct iovec halves[] = { { bytes, BULK / 2 }, { bytes + BULK / 2, BULK / 2 } };
    struct msghdr message = { .msg_iov = halves, .msg_iovlen = 2 };

    MOVES_ALL(write(pipe_in, bytes, BULK));
    MOVES_ALL(writev(pipe_in, halves, 2));
    MOVES_ALL(send(stream, bytes, BULK, 0));
    MOVES_ALL(sendmsg(stream, &message, 0));
    MOVES_ALL(recv(stream, bytes, BULK, MSG_WAITALL));
    MOVES_ALL(recvmsg(stream, &message, MSG_WAITALL));
    MOVES_ALL(getrandom(bytes, BULK, 0));
}

static void remove_semaphores(void)
{
    semctl(semaphores, 0, IPC_RMID);
}

int main(int argc, char **argv)
{
    const int epoll = epoll_create1(0);
    int ends[2], stream[2], quiet[2];
    aio_context_t context = 0;

    semaphores = semget(IPC_PRIVATE, 1, 0600);
    REQUIRE(atexit(remove_semaphores) == 0 && syscall(SYS_io_setup, 1, &context) == 0);
    REQUIRE(pipe(ends) == 0 && socketpair(AF_UNIX, SOCK_STREAM, 0, stream) == 0);
    REQUIRE(socketpair(AF_UNIX, SOCK_STREAM, 0, quiet) == 0);
    setsockopt(quiet[0], SOL_SOCKET, SO_RCVTIMEO, &(struct timeval){ 0, 1000 },
               sizeof(struct timeval));
    start(drain, ends[0]);
    start(drain, stream[1]);
    start(fill, stream[1]);
    for (int round = atoi(argv[argc - 1]); round > 0; round--) {
        wait_in_every_way(epoll, quiet[0], context);
        transfer_in_every_way(ends[1], stream[0]);
    }
    say("done\n");
    return 0;
}
