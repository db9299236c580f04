/* Prints "ready", and for each line of input allocates for a while and prints the CPU time that
 * this took, in nanoseconds. */
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

enum { ALLOCATIONS = 20000000, LIVE = 256 };

static long long cpu_time(void)
{
    struct timespec time;

    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
    return time.tv_sec * 1000000000LL + time.tv_nsec;
}

int main(void)
{
    static void *volatile blocks[LIVE];

    puts("ready");
    while (fflush(stdout) == 0 && getchar() != EOF) {
        const long long start = cpu_time();

        for (unsigned i = 0; i < ALLOCATIONS; i++) {
            free(blocks[i % LIVE]);
            blocks[i % LIVE] = malloc(16 + i * 2654435761U % 2048);
        }
        printf("%lld\n", cpu_time() - start);
    }
    return 0;
}
