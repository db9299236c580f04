/* Where the memory of checked blocks comes from, and what can be known of the allocator behind it.
 * Nothing else in the checking agent reads that allocator's own data. */
#ifndef PLUGPROF_AGENT_CHECK_PLACEMENT_H
#define PLUGPROF_AGENT_CHECK_PLACEMENT_H

#include "agent/hooks/malloc.h"

#pragma GCC visibility push(hidden)
extern Allocator host_heap;
extern bool placement_is_glibc;
extern bool placement_is_bypassed; /* the program has an allocator of its own, in front of us */
#pragma GCC visibility pop

/* Once, before `real_heap` is changed. */
void placement_start(void);
/* At start-up: whether the function of that name comes from the library that has malloc. */
bool placement_is_allocators(const char *name);

/* `size` bytes of zeros, or NULL. `alignment` is a power of two, or 0 for malloc's own. */
void *placement_take(size_t size, size_t alignment);
/* Clears a block of glibc's first, so that no stale pointer is left in free memory. */
void placement_give_back(void *block);

/* How many bytes the allocator has set aside for the block; 0 if that is not known. */
size_t placement_room(void *block);
/* The same for a block of `size` bytes that glibc would make without us. */
static inline size_t placement_native_room(size_t size)
{
    enum { WORD = sizeof(size_t), CHUNK_ALIGNMENT = 16, SMALLEST = 3 * WORD };
    const size_t room =
        ((size + WORD + CHUNK_ALIGNMENT - 1) & ~(size_t)(CHUNK_ALIGNMENT - 1)) - WORD;

    return room > SMALLEST ? room : SMALLEST;
}

/* The allocator's word before a block, without the bit that changes while the block is in use. 0 if
 * the allocator has none. */
static inline size_t placement_header(const void *block)
{
    enum { PREVIOUS_IN_USE = 1 };

    return placement_is_glibc ? ((const volatile size_t *)block)[-1] & ~(size_t)PREVIOUS_IN_USE : 0;
}

/* The lost bit is set, so that glibc merges nothing through a header that was damaged. */
static inline void placement_restore_header(const void *block, size_t header)
{
    ((volatile size_t *)block)[-1] = header | 1;
}

/* Such a block comes from the kernel as zeros, and goes straight back to it. */
static inline bool placement_is_mapped(const void *block)
{
    enum { IS_MMAPPED = 2 };

    return placement_header(block) & IS_MMAPPED;
}

/* For any address: whether the allocator is known to abort or crash if it is asked to free that. */
bool placement_refuses(const void *address);

#endif
