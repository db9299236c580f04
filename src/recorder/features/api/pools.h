/* The blocks of plugins' own allocators, which are counted beside malloc's. */
#ifndef PLUGPROF_RECORDER_FEATURES_API_POOLS_H
#define PLUGPROF_RECORDER_FEATURES_API_POOLS_H

#include "recorder/sources/agent/stream.h"

/* Those of one process. */
typedef struct Pools Pools;

Pools *pools_new(HeapAccounting *heap, uint64_t heap_sample);
void pools_free(Pools *pools);

/* Applies a NOTE_POOL_ note. */
void pools_note(Pools *pools, Thread *thread, const AgentNote *note);

#endif
