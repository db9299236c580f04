/* Where the blocks that a process freed last were allocated and freed. It remembers them for longer
 * than the agent's quarantine holds them. */
#ifndef PLUGPROF_RECORDER_FEATURES_UNLOAD_MISUSE_FREED_BLOCKS_H
#define PLUGPROF_RECORDER_FEATURES_UNLOAD_MISUSE_FREED_BLOCKS_H

#include "recorder/features/unload/process_check.h"

typedef struct {
    uint64_t start, size; /* `start` is 0 if no block is known */
    StackId allocated, freed;
    bool is_freed;
    const char *destroyed_static; /* whose destructor freed it, or NULL */
} BlockStory;

/* The live block that begins at `start`, or else the one that was freed there last. */
BlockStory block_story_at(ProcessCheck *check, uint64_t start);

/* The latest freed block for which `matches` holds. `*count` is at how many addresses it does. */
typedef bool BlockMatcher(const BlockStory *block, const void *data);
BlockStory block_story_find_freed(ProcessCheck *check, BlockMatcher *matches, const void *data,
                                  unsigned *count);
/* The same among the live blocks that were allocated under a plugin. It visits the whole heap. */
BlockStory block_story_find_live(ProcessCheck *check, BlockMatcher *matches, const void *data,
                                 unsigned *count);

#endif
