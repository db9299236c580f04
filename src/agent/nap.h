/* Waits inside the host are counted in naps, and have no deadline, so that a job that was stopped
 * as a whole just goes on. */
#ifndef PLUGPROF_AGENT_NAP_H
#define PLUGPROF_AGENT_NAP_H

#include <stdbool.h>
#include <stdint.h>
#include <sys/socket.h>
#include <time.h>

#include "agent/system.h"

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

/* Has each call on the socket give up after one nap. */
static inline void nap_limit_socket(int connection)
{
    const long timeout[2] = { 0, NAP_MS * 1000L };

    syscall(SYS_setsockopt, connection, SOL_SOCKET, SO_SNDTIMEO, timeout, sizeof timeout);
    syscall(SYS_setsockopt, connection, SOL_SOCKET, SO_RCVTIMEO, timeout, sizeof timeout);
}

/* Makes a call that takes such a socket and two more arguments, for at most `seconds`. With a
 * timeout set, the host's own signals interrupt it even under SA_RESTART. */
static inline long nap_call(int seconds, long number, int connection, void *data, long argument)
{
    Nap nap = { 0 };

    for (int naps = 0; naps < seconds * (1000 / NAP_MS);) {
        const long result = syscall(number, connection, data, argument);

        if (result >= 0 || (errno != EINTR && errno != EAGAIN))
            return result;
        naps += nap_is_over(&nap, errno == EAGAIN);
    }
    return -1;
}

#endif
