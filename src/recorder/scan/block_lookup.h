/* Finds the live heap block that contains an address. The block table knows only where blocks
 * begin, so this probes downwards, and sorts the whole table once that has cost as much. */
#ifndef PLUGPROF_RECORDER_SCAN_BLOCK_LOOKUP_H
#define PLUGPROF_RECORDER_SCAN_BLOCK_LOOKUP_H

#include <glib.h>

#include "recorder/accounting/heap/blocks.h"

typedef struct BlockLookup BlockLookup;

/* `table` must not change while the lookup is in use. */
BlockLookup *block_lookup_new(const BlockTable *table);
void block_lookup_free(BlockLookup *lookup);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(BlockLookup, block_lookup_free)

/* Where a block may begin: at `first`, and at each multiple of `step` above it. */
typedef struct {
    uint64_t first, step;
} BlockGrid;

/* NULL if no block contains `address`. Calls with rising addresses share their work. */
const Block *block_lookup_find(BlockLookup *lookup, uint64_t address, BlockGrid grid);

#endif
