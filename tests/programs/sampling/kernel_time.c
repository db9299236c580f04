/* kernel_time calls|threads: spends 400 ms in user code, and as much again in system calls or in
 * threads that are shorter than a sampling period. Prints its CPU time by getrusage, in ns. */
#include <fcntl.h>
#include <pthread.h>
#include <string.h>
#include <sys/resource.h>

#include "work.h"

BURNING_FUNCTION(compute)

static long long used(void)
{
    struct rusage usage;

    getrusage(RUSAGE_SELF, &usage);
    return (usage.ru_utime.tv_sec + usage.ru_stime.tv_sec) * 1000000000LL +
           (usage.ru_utime.tv_usec + usage.ru_stime.tv_usec) * 1000LL;
}

static FRAME void call_kernel(int file)
{
    static char buffer[1 << 20];

    REQUIRE(read(file, buffer, sizeof buffer) > 0);
}

static void *work_briefly(void *unused)
{
    SPIN(200000);
    return unused;
}

int main(int argc, char **argv)
{
    const int file = open("/dev/urandom", O_RDONLY);

    REQUIRE(argc == 2);
    compute(400);
    for (const long long end = used() + 400000000; used() < end;) {
        pthread_t thread;

        if (strcmp(argv[1], "calls") == 0)
            call_kernel(file);
        else
            REQUIRE(!pthread_create(&thread, NULL, work_briefly, NULL) &&
                    !pthread_join(thread, NULL));
    }
    say("%lld\n", used());
    return 0;
}
