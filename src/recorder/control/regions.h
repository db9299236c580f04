/* The named regions that threads are in, and the checks that nothing was left allocated.
 *
 * An open region is a marker at the root of its thread's stacks. A check is a region whose marker
 * no live block stands on when it begins, so the blocks that stand on it at the end are its own. */
#ifndef PLUGPROF_RECORDER_CONTROL_REGIONS_H
#define PLUGPROF_RECORDER_CONTROL_REGIONS_H

#include "recorder/parts.h"

/* Those of one process. */
typedef struct Regions Regions;

Regions *regions_new(Parts *parts);
void regions_free(Regions *regions);

/* `recording`: the recording is not paused. One that is paused at both ends leaves no record. */
void regions_begin(Regions *regions, Thread *thread, const char *name, Timestamp time,
                   bool recording);
/* Does nothing if the thread is in no region, or none that began inside its check. */
void regions_end(Regions *regions, Thread *thread, Timestamp time, bool recording);

typedef struct {
    uint64_t blocks, bytes;
    StackId largest; /* the stack with the most of those bytes */
    uint64_t token;  /* as given to regions_begin_check() */
} CheckResult;

/* Both follow a drain. They are false if it is nested too deep, and if no check is open. */
bool regions_begin_check(Regions *regions, Thread *thread, const char *name, uint64_t token);
bool regions_end_check(Regions *regions, Thread *thread, CheckResult *left);
unsigned regions_open_checks(const Regions *regions);

/* Ends all that threads left open when they ended; with `all`, that of every thread. */
void regions_sweep(Regions *regions, Timestamp time, bool all);

#endif
