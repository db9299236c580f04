/* The named regions that threads are in, and the checks that nothing was left allocated.
 *
 * An open region is a marker at the root of its thread's stacks. A check is a region whose marker
 * no live block stands on when it begins, so the blocks that stand on it at the end are its own. */
#ifndef PLUGPROF_RECORDER_FEATURES_API_SCOPES_H
#define PLUGPROF_RECORDER_FEATURES_API_SCOPES_H

#include "recorder/accounting/heap/accounting.h"

/* Those of one process. */
typedef struct Scopes Scopes;

Scopes *scopes_new(Stacks *stacks, Emitter *emitter, const GArray *observers);
void scopes_free(Scopes *scopes);

/* `recording`: the recording is not paused. One that is paused at both ends leaves no record. */
void scopes_begin(Scopes *scopes, Thread *thread, const char *name, Timestamp time, bool recording);
/* Does nothing if the thread is in no region, or none that began inside its check. */
void scopes_end(Scopes *scopes, Thread *thread, Timestamp time, bool recording);

typedef struct {
    uint64_t blocks, bytes;
    StackId largest; /* the stack with the most of those bytes */
    uint64_t token;  /* as given to scopes_begin_check() */
} CheckResult;

/* They are false if it is nested too deep, and if no check is open. */
bool scopes_begin_check(Scopes *scopes, Thread *thread, const char *name, uint64_t token);
bool scopes_end_check(Scopes *scopes, Thread *thread, CheckResult *left);
unsigned scopes_open_checks(const Scopes *scopes);

/* Ends all that threads left open when they ended; with `all`, that of every thread. */
void scopes_sweep(Scopes *scopes, Timestamp time, bool all);

#endif
