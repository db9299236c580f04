/* A long wait inside the host is a counted series of short timed waits. A deadline would expire
 * while the whole job is stopped; a count just goes on when the job is resumed. */
#ifndef PLUGPROF_AGENT_OS_TIMED_WAIT_H
#define PLUGPROF_AGENT_OS_TIMED_WAIT_H

#include <stdbool.h>
#include <stdint.h>
#include <sys/socket.h>

#include "agent/os/system.h"

enum { TIMED_WAIT_MS = 100 };

/* Starts as zeros. */
typedef struct {
    int64_t first_interruption; /* in milliseconds */
} TimedWait;

/* Whether to count one timed wait, after a call that was to sleep for TIMED_WAIT_MS has failed. A
 * host's timer can interrupt every such call, so interrupted calls are added up by the clock. */
static inline bool timed_wait_elapsed(TimedWait *wait, bool timed_out)
{
    if (!timed_out) {
        const int64_t now = system_milliseconds();

        wait->first_interruption = wait->first_interruption ?: now;
        if (now - wait->first_interruption < TIMED_WAIT_MS)
            return false;
    }
    wait->first_interruption = 0;
    return true;
}

/* Has each call on the socket give up after TIMED_WAIT_MS. */
static inline void timed_wait_limit_socket(int connection)
{
    const long timeout[2] = { 0, TIMED_WAIT_MS * 1000L };

    system_call(SYS_setsockopt, connection, SOL_SOCKET, SO_SNDTIMEO, timeout, sizeof timeout);
    system_call(SYS_setsockopt, connection, SOL_SOCKET, SO_RCVTIMEO, timeout, sizeof timeout);
}

/* Makes a call that takes such a socket and two more arguments, for at most `seconds`. With a
 * timeout set, the host's own signals interrupt it even under SA_RESTART. */
static inline long timed_socket_call(int seconds, long number, int connection, void *data,
                                     long argument)
{
    TimedWait wait = { 0 };

    for (int waits = 0; waits < seconds * (1000 / TIMED_WAIT_MS);) {
        const long result = system_call(number, connection, data, argument);

        if (result >= 0 || (errno != EINTR && errno != EAGAIN))
            return result;
        waits += timed_wait_elapsed(&wait, errno == EAGAIN);
    }
    return -1;
}

#endif
