/* Memory that does not come from the host's malloc: other allocators, anonymous mappings, and the
 * growth that neither explains. Each part is an observer. */
#ifndef PLUGPROF_RECORDER_FEATURES_MEMORY_MEMORY_H
#define PLUGPROF_RECORDER_FEATURES_MEMORY_MEMORY_H

#include "recorder/features/observer.h"
#include "recorder/features/probes/probes.h"
#include "recorder/model/options.h"
#include "recorder/processes/process_table.h"

/* The observers keep a copy. What it points to must outlive them. */
typedef struct {
    const RecorderOptions *options;
    Stacks *stacks;
    Emitter *emitter;
    HeapAccounting *heap;
    ProcessTable *processes;
    const Shared *shared;
    bool is_attached; /* the host was running before the recorder */
} MemoryContext;

/* Follows the allocators that the options name, and reports the others as blind spots. It patches
 * no code unless the options name one. */
Observer allocators_observer(const MemoryContext *context, Probes *probes);

/* Keeps a plugin on the stack of what it acquires by a tail call, or says that it is not. */
Observer tail_calls_observer(const MemoryContext *context, Probes *probes);

/* In a process of Wine's: follows Windows' heaps and VirtualAlloc, or says that it cannot. */
Observer windows_heap_observer(const MemoryContext *context, Probes *probes);

/* Counts anonymous mappings by stack. */
Observer mappings_observer(const MemoryContext *context);

/* Samples the resident size of each process. */
Observer resident_observer(const MemoryContext *context);

#endif
