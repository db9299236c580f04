/* Memory mappings. Those of malloc and of the loader do not come here. */
#include <stdarg.h>
#include <sys/shm.h>

#include "agent/check/watch.h"

#define MAPPER(name, Offset)                                                                 \
    INTERPOSE(void *, name,                                                                  \
              (void *wanted, size_t size, int protection, int flags, int fd, Offset offset)) \
    {                                                                                        \
        void *start = REAL(name)(wanted, size, protection, flags, fd, offset);               \
                                                                                             \
        /* MAP_FIXED changes a part of what was reserved, which stays its first owner's. */  \
        if (start != MAP_FAILED && !(flags & MAP_FIXED))                                     \
            WATCH_NOTE(THIS_FRAME(), NOTE_MAPPED, .range = { (uintptr_t)start, size });      \
        return start;                                                                        \
    }

MAPPER(mmap, long)
MAPPER(mmap64, int64_t)

INTERPOSE(int, munmap, (void *start, size_t size))
{
    if ((uintptr_t)start % WIRE_PAGE == 0)
        WATCH_NOTE(NULL, NOTE_UNMAPPED, .range = { (uintptr_t)start, size });
    return REAL(munmap)(start, size);
}

INTERPOSE(void *, mremap, (void *old, size_t old_size, size_t size, int flags, ...))
{
    va_list rest;

    va_start(rest, flags);
    void *wanted = va_arg(rest, void *);
    va_end(rest);

    WATCH_NOTE(NULL, NOTE_UNMAPPED, .range = { (uintptr_t)old, old_size });
    void *start = REAL(mremap)(old, old_size, size, flags, wanted);
    if (start != MAP_FAILED)
        WATCH_NOTE(THIS_FRAME(), NOTE_MAPPED, .range = { (uintptr_t)start, size });
    else
        WATCH_NOTE(THIS_FRAME(), NOTE_MAPPED, .range = { (uintptr_t)old, old_size });
    return start;
}

static size_t size_of_segment(int id)
{
    KEEP_ERRNO();
    struct shmid_ds status;

    return shmctl(id, IPC_STAT, &status) == 0 ? status.shm_segsz : 0;
}

INTERPOSE(void *, shmat, (int id, const void *wanted, int flags))
{
    void *start = REAL(shmat)(id, wanted, flags);

    if (start != MAP_FAILED && !(flags & SHM_REMAP))
        WATCH_NOTE(THIS_FRAME(), NOTE_MAPPED, .range = { (uintptr_t)start, size_of_segment(id) });
    return start;
}

INTERPOSE(int, shmdt, (const void *start))
{
    WATCH_NOTE(NULL, NOTE_DETACHED, .range = { (uintptr_t)start });
    return REAL(shmdt)(start);
}
