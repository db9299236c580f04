/* The recorder's side of --guard: see wire/guard.h. */
#ifndef PLUGPROF_RECORDER_FEATURES_UNLOAD_MISUSE_GUARD_H
#define PLUGPROF_RECORDER_FEATURES_UNLOAD_MISUSE_GUARD_H

#include "recorder/features/unload/process_check.h"

/* Has the agents guard plugins' blocks, or says why they cannot. Before any of them joins. */
void guard_enable(Shared *shared, Emitter *emitter);

/* Whether the address lies in the process's arena, which holds only plugins' blocks. */
bool guard_holds(const ProcessCheck *check, uint64_t address);

#endif
