/* The recorder's one clock. */
#ifndef PLUGPROF_RECORDER_OS_CLOCK_H
#define PLUGPROF_RECORDER_OS_CLOCK_H

#include <stdint.h>
#include <time.h>

/* Nanoseconds of CLOCK_MONOTONIC. */
typedef uint64_t Timestamp;

#define MILLISECOND UINT64_C(1000000)
#define SECOND UINT64_C(1000000000)

static inline Timestamp clock_now(void)
{
    struct timespec now;

    clock_gettime(CLOCK_MONOTONIC, &now);
    return (Timestamp)now.tv_sec * SECOND + (Timestamp)now.tv_nsec;
}

#endif
