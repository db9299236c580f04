/* pipes ROUNDS: large writes to a pipe, reads from a socket and from /dev/zero, and timed waits,
 * each of which a stop at the wrong moment would cut short. Between them it computes a little, so
 * that interrupts race with the calls. Exits 70 if one comes back short. */
#include <fcntl.h>
#include <pthread.h>
#include <sys/epoll.h>
#include <sys/socket.h>

#include "specimen.h"

enum { SIZE = 1 << 20 };

static int pipe_ends[2], sockets[2];
static long rounds;

static void *relay(void *unused)
{
    static char buffer[SIZE];

    for (long round = 0; round < rounds; round++) {
        for (ssize_t done = 0, got; done < SIZE; done += got)
            REQUIRE((got = read(pipe_ends[0], buffer + done, SIZE - done)) > 0);
        SPIN(round % 100 * 1000);
        REQUIRE(write(sockets[1], buffer, SIZE) == SIZE);
    }
    return unused;
}

int main(int argc, char **argv)
{
    static char buffer[SIZE];
    const int zeros = open("/dev/zero", O_RDONLY), poller = epoll_create1(0);
    struct epoll_event event;
    pthread_t thread;

    REQUIRE(argc == 2 && pipe(pipe_ends) == 0 && socketpair(AF_UNIX, SOCK_STREAM, 0, sockets) == 0);
    rounds = atol(argv[1]);
    REQUIRE(pthread_create(&thread, NULL, relay, NULL) == 0);
    say("started\n");
    for (long round = 0; round < rounds; round++) {
        SPIN(round % 100 * 1000);
        REQUIRE(read(zeros, buffer, SIZE) == SIZE);
        SPIN(round % 70 * 1000);
        REQUIRE(write(pipe_ends[1], buffer, SIZE) == SIZE);
        REQUIRE(recv(sockets[0], buffer, SIZE, MSG_WAITALL) == SIZE);
        SPIN(round % 50 * 1000);
        REQUIRE(epoll_wait(poller, &event, 1, round % 10 == 0) == 0);
    }
    REQUIRE(pthread_join(thread, NULL) == 0);
    say("done\n");
    return 0;
}
