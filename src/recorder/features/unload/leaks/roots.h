/* The memory that can hold a block, and how firmly each part of it does.
 *
 * All that the process has written counts, but for free chunks, the dead frames of threads and
 * fibers, the values of deleted keys, the loader's tables and the agent's memory. The host's blocks
 * count whether or not the host can still reach them: its leaks are no plugin's. */
#ifndef PLUGPROF_RECORDER_FEATURES_UNLOAD_LEAKS_ROOTS_H
#define PLUGPROF_RECORDER_FEATURES_UNLOAD_LEAKS_ROOTS_H

#include "recorder/features/unload/process_check.h"
#include "recorder/scan/graph.h"

typedef struct {
    MemoryReader *memory;
    Thread *asker;
    uint64_t live_stack;     /* the asker's */
    uint64_t quarantine;     /* as in wire/check.h */
    bool knows_foreign_heap; /* malloc is not glibc's, and all of its blocks are seen */
} RootSource;

typedef struct Roots Roots;

Roots *roots_new(ProcessCheck *check, const RootSource *source);
void roots_free(Roots *roots);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Roots, roots_free)

/* `is_mapping` tells the graph's mappings from its blocks. */
void roots_add_all(Roots *roots, Graph *graph, bool (*is_mapping)(const GraphNode *node));
/* What a node's `holder` is part of, in words. */
const char *roots_describe(Roots *roots, uint64_t holder);
/* The heap block that `holder` lies in, or 0. */
uint64_t roots_block_of(const Roots *roots, uint64_t holder);
bool roots_is_on_main_stack(const Roots *roots, uint64_t holder);

#endif
