/* waits CALL: spends 100 ms in system calls before it makes that call once, and 100 ms after it.
 * waits io_uring: waits on a ring over and over, and prints how often that failed with EINTR. */
#include <errno.h>
#include <fcntl.h>
#include <linux/futex.h>
#include <linux/io_uring.h>
#include <poll.h>
#include <semaphore.h>
#include <string.h>
#include <sys/select.h>
#include <sys/syscall.h>

#include "specimen.h"

static const struct timespec moment = { 0, 20000 };

static long wait_on_semaphore(void)
{
    struct timespec until;
    sem_t never;

    sem_init(&never, 0, 0);
    clock_gettime(CLOCK_REALTIME, &until);
    until.tv_nsec += until.tv_nsec < 999000000 ? moment.tv_nsec : 0;
    return sem_timedwait(&never, &until);
}

static long wait_once(const char *call)
{
    int word = 0;

    if (strcmp(call, "ppoll") == 0)
        return ppoll(NULL, 0, &moment, NULL);
    if (strcmp(call, "select") == 0)
        return select(0, NULL, NULL, NULL, &(struct timeval){ 0, 20 });
    if (strcmp(call, "usleep") == 0)
        return usleep(20);
    if (strcmp(call, "sem_timedwait") == 0)
        return wait_on_semaphore();
    return syscall(SYS_futex, &word, FUTEX_WAIT, 0, &moment);
}

static int wait_on_ring(void)
{
    struct io_uring_params parameters = { 0 };
    const int ring = (int)syscall(SYS_io_uring_setup, 1, &parameters);
    const struct __kernel_timespec timeout = { 0, moment.tv_nsec };
    const struct io_uring_getevents_arg argument = { .ts = (uintptr_t)&timeout };
    int interrupted = 0;

    if (ring < 0 || !(parameters.features & IORING_FEAT_EXT_ARG))
        return -1;
    while (thread_cpu_ns() < 300000000)
        interrupted +=
            syscall(SYS_io_uring_enter, ring, 0, 1, IORING_ENTER_GETEVENTS | IORING_ENTER_EXT_ARG,
                    &argument, sizeof argument) < 0 &&
            errno == EINTR;
    return interrupted;
}

static inline __attribute__((always_inline)) void read_zeros(void)
{
    static char buffer[1 << 20];
    const int zeros = open("/dev/zero", O_RDONLY);

    for (const int64_t end = thread_cpu_ns() + 100000000; thread_cpu_ns() < end;)
        REQUIRE(read(zeros, buffer, sizeof buffer) > 0);
}

FRAME static void before(void)
{
    read_zeros();
}

FRAME static void after(void)
{
    read_zeros();
}

int main(int argc, char **argv)
{
    REQUIRE(argc == 2);
    if (strcmp(argv[1], "io_uring") == 0) {
        say("%d\n", wait_on_ring());
        return 0;
    }
    before();
    wait_once(argv[1]);
    after();
    return 0;
}
