/* The threads that have asked to be sampled. The list outlasts a recording. Not thread-safe.
 * Changes errno. */
#ifndef PLUGPROF_AGENT_API_CHOSEN_H
#define PLUGPROF_AGENT_API_CHOSEN_H

#include "agent/core/thread.h"

enum { MAX_CHOSEN_THREADS = 4096 };

/* For the calling thread; `thread` is NULL if there is no recorder to tell. False if it is full. */
bool chosen_set(Thread *thread, bool chosen);
void chosen_clear(Thread *thread);
/* Tells the recorder of them all. */
void chosen_restate(Thread *thread);

#endif
