/* The slots of the arena that wire/guard.h describes. Nothing here changes errno. */
#ifndef PLUGPROF_AGENT_CHECK_GUARD_ARENA_H
#define PLUGPROF_AGENT_CHECK_GUARD_ARENA_H

#include "agent/core/thread.h"
#include "wire/guard.h"

typedef struct {
    char *start;
    _Atomic size_t bytes; /* 0 until it is mapped */
    GuardLayout layout;
    GuardTable table;
} GuardArena;

extern GuardArena guard_arena __attribute__((visibility("hidden")));

static inline bool guard_arena_holds(const void *address)
{
    const size_t bytes = guard_arena.bytes;

    return (uintptr_t)address - (uintptr_t)guard_arena.start < bytes;
}

/* For an address that the arena holds. */
static inline GuardPlace guard_arena_place(const void *address)
{
    return guard_place_at(&guard_arena.layout,
                          (uint32_t)((const char *)address - guard_arena.start));
}

static inline char *guard_page_of(GuardPlace place)
{
    return guard_arena.start + place.start + place.bytes - PAGE_BYTES;
}

/* No further block of this process is guarded, which the recorder is told. */
void guard_arena_refuse(void);

/* Takes a slot in which the pages of the last `bytes` before the guard are present. If there are
 * several, they hold zeros. False if the block must go without, which the recorder is told. */
bool guard_arena_take(Thread *thread, size_t bytes, GuardPlace *place);
/* Drops the slot's pages. It is used again as late as the budget allows. Lock-free. */
void guard_arena_give_back(GuardPlace place);

#endif
