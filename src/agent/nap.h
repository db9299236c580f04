/* Waits inside the host are counted in naps, and have no deadline, so that a job that was stopped
 * as a whole just goes on. */
#ifndef PLUGPROF_AGENT_NAP_H
#define PLUGPROF_AGENT_NAP_H

#include <stdbool.h>
#include <stdint.h>
#include <time.h>

enum { NAP_MS = 100 };

/* Starts as zeros. */
typedef struct {
    int64_t first_cut; /* in milliseconds */
} Nap;

/* After a call that was to sleep for NAP_MS has failed. A host's timer can cut every such call
 * short, so those add up by the clock. */
static inline bool nap_is_over(Nap *nap, bool timed_out)
{
    struct timespec clock;

    if (!timed_out && clock_gettime(CLOCK_MONOTONIC, &clock) == 0) {
        const int64_t now = (int64_t)clock.tv_sec * 1000 + clock.tv_nsec / 1000000;

        nap->first_cut = nap->first_cut ?: now;
        if (now - nap->first_cut < NAP_MS)
            return false;
    }
    nap->first_cut = 0;
    return true;
}

#endif
