/* With --guard: a plugin's blocks, each against a guard page. The few bytes between a block and its
 * guard, and some before it, are pads that are checked later. Nothing here changes errno. */
#ifndef PLUGPROF_AGENT_CHECK_GUARD_H
#define PLUGPROF_AGENT_CHECK_GUARD_H

#include "agent/check/guard_arena.h"
#include "agent/hooks/heap_call.h"

/* For a plugin's call. A block of zeros, or NULL if it is to go unguarded. `alignment` is a power
 * of two, or 0 for malloc's own. */
void *guard_allocate(const HeapCall *call, size_t size, size_t alignment);

/* The rest take any address that guard_arena_holds(). */
void guard_free(const HeapCall *call, void *address);
/* 0 unless a live block begins there. */
size_t guard_size(const void *address);

/* Checks the pads of the live blocks. */
void guard_sweep(const HeapCall *call);

#endif
