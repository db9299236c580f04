/* System V segments. Other mappings are in hooks/mappings.c, since `record` counts them too. */
#include <sys/shm.h>

#include "agent/check/watch.h"

static size_t size_of_segment(int id)
{
    KEEP_ERRNO();
    struct shmid_ds status;

    return system_permits(SYS_shmctl, id) && shmctl(id, IPC_STAT, &status) == 0 ? status.shm_segsz
                                                                                : 0;
}

INTERPOSE(void *, shmat, (int id, const void *wanted, int flags))
{
    void *start = REAL(shmat)(id, wanted, flags);

    if (start != MAP_FAILED && !(flags & SHM_REMAP))
        WATCH_NOTE(THIS_FRAME(), NOTE_MAPPED,
                   .mapping = { (uintptr_t)start, size_of_segment(id), MAPPING_SHARED });
    return start;
}

INTERPOSE(int, shmdt, (const void *start))
{
    WATCH_NOTE(NULL, NOTE_DETACHED, .range = { (uintptr_t)start });
    return REAL(shmdt)(start);
}
