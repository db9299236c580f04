/* Peaks of live bytes, and each site's share of them. A new peak takes constant time. */
#ifndef PLUGPROF_RECORDER_ACCOUNTING_HEAP_PEAKS_H
#define PLUGPROF_RECORDER_ACCOUNTING_HEAP_PEAKS_H

#include <stdint.h>

/* Live bytes of everything, of one plugin, or of the host. */
typedef struct {
    int64_t live, peak;
} HeapLevel;

/* A site's share of a level's peak. It is brought up to date only before the site changes: a site
 * that has not changed since the peak still has its share live. */
typedef struct {
    int64_t bytes;
    int64_t as_of; /* the level's peak when `bytes` was taken */
} PeakShare;

/* `live` is the site's bytes now. */
static inline int64_t peak_share(const PeakShare *share, const HeapLevel *level, int64_t live)
{
    return share->as_of == level->peak ? share->bytes : live;
}

/* `live` is the site's bytes before the change. */
static inline void level_move(HeapLevel *level, PeakShare *share, int64_t live, int64_t change)
{
    *share = (PeakShare){ peak_share(share, level, live), level->peak };
    level->live += change;
    if (change > 0)
        level->peak = level->live > level->peak ? level->live : level->peak;
}

#endif
