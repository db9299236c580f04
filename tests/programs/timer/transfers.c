/* Spends its time in transfers that are always whole, unless a signal comes during them. */
#include <fcntl.h>
#include <pthread.h>
#include <sys/sendfile.h>
#include <sys/socket.h>
#include <sys/uio.h>

#include "specimen.h"

enum { BYTES = 2 << 20, ROUNDS = 25 };

static char data[BYTES];

static void *drain(void *socket)
{
    char part[1 << 16];

    while (read((int)(long)socket, part, sizeof part) > 0)
        continue;
    return NULL;
}

static void *feed(void *socket)
{
    while (write((int)(long)socket, data, 1 << 14) > 0)
        continue;
    return NULL;
}

static int socket_served_by(void *(*peer)(void *))
{
    pthread_t thread;
    int ends[2];

    REQUIRE(socketpair(AF_UNIX, SOCK_STREAM, 0, ends) == 0);
    REQUIRE(pthread_create(&thread, NULL, peer, (void *)(long)ends[1]) == 0);
    return ends[0];
}

static int full_file(void)
{
    const int file = open(".", O_TMPFILE | O_RDWR, 0600);

    REQUIRE(write(file, data, BYTES) == BYTES);
    return file;
}

FRAME static void transfer(void)
{
    const int from = full_file(), to = full_file(), zeros = open("/dev/zero", O_RDONLY);
    const int out = socket_served_by(drain), in = socket_served_by(feed);
    struct iovec all = { data, BYTES };
    char control[64];

    for (int round = 0; round < ROUNDS; round++) {
        struct msghdr message = { NULL, 0, &all, 1, control, sizeof control, 0 };

        REQUIRE(copy_file_range(from, &(off64_t){ 0 }, to, &(off64_t){ 0 }, BYTES, 0) == BYTES);
        REQUIRE(sendfile(out, from, &(off_t){ 0 }, BYTES) == BYTES);
        REQUIRE(pwritev2(out, &all, 1, -1, 0) == BYTES);
        REQUIRE(preadv(zeros, &all, 1, 0) == BYTES);
        REQUIRE(recvmsg(in, &message, MSG_WAITALL) == BYTES);
    }
}

int main(void)
{
    for (const int64_t end = thread_cpu_ns() + 200000000; thread_cpu_ns() < end;)
        transfer();
    return 0;
}
