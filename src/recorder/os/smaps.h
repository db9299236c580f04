/* The mappings of a process with their memory use and flags, from /proc/PID/smaps. Reading that
 * file walks the process's page tables, so prefer procfs_mappings() where it is enough. */
#ifndef PLUGPROF_RECORDER_OS_SMAPS_H
#define PLUGPROF_RECORDER_OS_SMAPS_H

#include "recorder/os/procfs.h"

typedef enum {
    SMAPS_DONT_DUMP = 1 << 0,    /* MADV_DONTDUMP */
    SMAPS_DEVICE = 1 << 1,       /* a device's memory */
    SMAPS_DONT_FORK = 1 << 2,    /* MADV_DONTFORK */
    SMAPS_WIPE_ON_FORK = 1 << 3, /* MADV_WIPEONFORK */
} SmapsFlag;

typedef struct {
    Mapping mapping;
    uint64_t resident, anonymous, swapped; /* bytes */
    unsigned flags;                        /* SmapsFlag */
} SmapsEntry;

/* SmapsEntry in address order, or NULL. The array owns the paths. */
GArray *smaps_read(pid_t tid);

#endif
