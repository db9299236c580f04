/* Which pages of a process are in use, from /proc/PID/pagemap. */
#ifndef PLUGPROF_RECORDER_OS_PAGEMAP_H
#define PLUGPROF_RECORDER_OS_PAGEMAP_H

#include "recorder/os/procfs.h"

typedef struct {
    uint64_t bits;
} PagemapEntry;

/* A descriptor for pagemap_read(), or -1. */
int pagemap_open(pid_t tid);

/* Fills in `count` entries, from the page that holds `address` on. If they cannot be read, it
 * returns false and marks each page as populated, so that a caller skips none. */
bool pagemap_read(int pagemap, uint64_t address, size_t count, PagemapEntry *entries);

/* Resident or swapped out. An anonymous page that is neither holds only zeros. */
static inline bool page_is_populated(PagemapEntry entry)
{
    return entry.bits >> 62 != 0;
}

/* A file's page or shared memory, and so not a private copy that the process has written to. */
static inline bool page_is_file_backed(PagemapEntry entry)
{
    return entry.bits >> 61 & 1;
}

#endif
