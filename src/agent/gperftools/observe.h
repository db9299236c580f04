/* How libtcmalloc's allocation hooks reach the agent, which has the malloc family. */
#ifndef PLUGPROF_AGENT_GPERFTOOLS_OBSERVE_H
#define PLUGPROF_AGENT_GPERFTOOLS_OBSERVE_H

#include "agent/os/system.h"

typedef void NewHook(const void *block, size_t size);
typedef void DeleteHook(const void *block);

/* From now on calls these after each allocation and before each free, with or without a recording.
 * Only the first call counts. */
EXPORT void plugprof_observe_heap(NewHook *on_new, DeleteHook *on_delete);

#endif
