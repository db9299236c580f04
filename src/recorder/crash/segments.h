/* The mappings of a process, and how much of each belongs in its core file. */
#ifndef PLUGPROF_RECORDER_CRASH_SEGMENTS_H
#define PLUGPROF_RECORDER_CRASH_SEGMENTS_H

#include "arch/native.h"
#include "recorder/os/procfs.h"

typedef struct {
    Mapping mapping;
    uint64_t dumped; /* bytes from its start */
} CoreSegment;

/* False for anonymous and shared memory, memfds and deleted files. */
bool mapping_has_file(const Mapping *mapping);

/* CoreSegment in address order, or NULL. The array owns the paths. */
GArray *core_segments(pid_t tid);

#endif
