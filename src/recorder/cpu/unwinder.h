/* Walks a snapshot of a thread, outside its process. */
#ifndef PLUGPROF_RECORDER_CPU_UNWINDER_H
#define PLUGPROF_RECORDER_CPU_UNWINDER_H

#include "recorder/process/address_space.h"
#include "recorder/sampler/sampler.h"

typedef struct {
    StackId stack;
    bool cut; /* it stands under [truncated] */
} Unwound;

/* The stack stands on `root`. The agent's frames are left out, or shown as [plugprof] at the leaf.
 */
Unwound unwind_snapshot(Stacks *stacks, AddressSpace *space, const Snapshot *snapshot,
                        Timestamp time, StackId root);

#endif
