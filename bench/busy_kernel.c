/* busy_kernel calls|threads COUNT: makes that many short system calls, or starts and joins that
 * many threads, and prints the nanoseconds that each took. */
#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

static void *do_nothing(void *argument)
{
    return argument;
}

static double now(void)
{
    struct timespec time;

    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec * 1e9 + (double)time.tv_nsec;
}

int main(int argc, char **argv)
{
    const long count = argc == 3 ? strtol(argv[2], NULL, 10) : 0;
    const int sink = open("/dev/null", O_WRONLY);
    const double start = now();
    pthread_t thread;

    for (long i = 0; i < count; i++)
        if (strcmp(argv[1], "calls") == 0
                ? write(sink, "x", 1) != 1
                : pthread_create(&thread, NULL, do_nothing, NULL) || pthread_join(thread, NULL))
            return 1;
    printf("%f\n", (now() - start) / (double)count);
    return count == 0;
}
