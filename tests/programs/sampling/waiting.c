/* A plugin that sleeps for 700 ms and computes for 300 ms, in STEPS turns of each. Prints how many
 * nanoseconds each really took, and how many of the first it waited for a CPU. */
#include <fcntl.h>
#include <string.h>

#include "work.h"

#ifndef BALLAST
#define BALLAST 200
#endif

BURNING_FUNCTION(compute)

/* Leaves return addresses behind, where the next function will have its buffer. */
static FRAME void litter(int depth)
{
    if (depth)
        litter(depth - 1);
    ESCAPE(&depth);
}

static FRAME void doze(long ms)
{
    char untouched[BALLAST];

    ESCAPE(untouched);
    REQUIRE(nanosleep(&(struct timespec){ 0, ms * 1000000 }, NULL) == 0);
}

static int64_t now(void)
{
    struct timespec time;

    clock_gettime(CLOCK_MONOTONIC, &time);
    return (int64_t)time.tv_sec * 1000000000 + time.tv_nsec;
}

/* The second number in the thread's schedstat. */
static int64_t time_queued(int schedstat)
{
    char text[128] = "";

    return pread(schedstat, text, sizeof text - 1, 0) > 0 ? strtoll(strchr(text, ' '), NULL, 10)
                                                          : 0;
}

EXPORT void plugin_main(void)
{
    const long steps = env_long("STEPS", 1);
    const int schedstat = open("/proc/thread-self/schedstat", O_RDONLY);
    long long slept = 0, computed = 0, queued = 0;

    for (long step = 0; step < steps; step++) {
        slept -= now();
        queued -= time_queued(schedstat);
        litter(100);
        doze(700 / steps);
        queued += time_queued(schedstat);
        slept += now();
        computed -= thread_cpu_ns();
        compute(300 / steps);
        computed += thread_cpu_ns();
    }
    close(schedstat);
    say("%lld %lld %lld\n", slept, computed, queued);
}
