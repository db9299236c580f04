/* The mappings of a process, and how much of each belongs in its core file. */
#ifndef PLUGPROF_RECORDER_CRASH_SEGMENTS_H
#define PLUGPROF_RECORDER_CRASH_SEGMENTS_H

#include "recorder/os/procfs.h"

enum { CORE_PAGE = 4096 };

typedef struct {
    Mapping mapping;
    uint64_t dumped; /* bytes from its start */
} CoreRegion;

/* False for anonymous and shared memory, memfds and deleted files. */
bool mapping_has_file(const Mapping *mapping);

/* CoreRegion in address order, or NULL. The array owns the paths. */
GArray *core_regions(pid_t tid);

#endif
