/* The blocks that a plugin reports through plugprof_pool_allocated(). */
#ifndef PLUGPROF_RECORDER_FEATURES_API_POOLS_H
#define PLUGPROF_RECORDER_FEATURES_API_POOLS_H

#include "recorder/model/options.h"
#include "recorder/sources/agent/stream.h"

/* Applies a NOTE_POOL_ note. `history` belongs to the thread's process. */
void pools_note(HeapAccounting *accounting, const RecorderOptions *options, HeapHistory *history,
                Thread *thread, const AgentNote *note);

#endif
