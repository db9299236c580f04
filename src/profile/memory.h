/* What a profile says about memory beyond its blocks: the growth of each process, and which heap
 * figures were not measured. */
#ifndef PLUGPROF_PROFILE_MEMORY_H
#define PLUGPROF_PROFILE_MEMORY_H

#include "profile/metric.h"
#include "profile/profile.h"

typedef struct {
    MemoryRecord largest; /* the sample with the most growth, and of those the latest */
    uint64_t peak_resident;
} ProcessGrowth;

/* A ProcessGrowth for each process that has samples, the largest growth first. */
GArray *profile_growth(const Profile *profile);

static inline uint64_t memory_unexplained(const MemoryRecord *sample)
{
    return sample->growth - MIN(sample->growth, sample->in_blocks + sample->in_mappings);
}

/* True if `amounts` has no allocation, and a blind spot says that allocations went unseen. Its
 * heap figures are then unknown, not 0. */
bool profile_heap_is_unknown(const Profile *profile, const Amounts *amounts);

#endif
