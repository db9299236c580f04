/* A recorder that runs as our child, and the profile of its latest second. */
#ifndef PLUGPROF_CLI_VIEW_LIVE_H
#define PLUGPROF_CLI_VIEW_LIVE_H

#include "profile/load.h"

typedef struct {
    Profile *profile; /* CPU time and allocations are those of `window` alone */
    uint64_t window;  /* nanoseconds; never 0 */
    bool has_ended;
    int status; /* the recorder's exit status, once it has ended */

    GPid recorder;
    char *path; /* of the recording, until both ends have it open */
    int recording;
    int held_output; /* what the host and the recorder would have written to the terminal */
    ProfileLoader *loader;
    uint64_t window_start;
} Live;

/* Runs `plugprof record` with these arguments. Standard streams that are a terminal are kept from
 * it: it reads nothing, and what it writes is held back. */
Live *live_start(const char *const *record_arguments, GError **error);
/* Waits until the recording has begun. False if the recorder ended first. */
bool live_await(Live *live);
/* Moves on to what has been recorded since the last call. The last window stays once it ends. */
void live_advance(Live *live);
/* Ends the recorder, which ends a host that it started, and writes what was held back to standard
 * error. Frees `live` and returns the recorder's exit status. */
int live_finish(Live *live);

#endif
