/* What the agent knows of each block, by its address. The entries lie apart from the heap, where no
 * overflow reaches them, and a block begins where the allocator put it. Lock-free; keeps errno. */
#ifndef PLUGPROF_AGENT_CHECK_SHADOW_H
#define PLUGPROF_AGENT_CHECK_SHADOW_H

#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* There is an entry for each multiple of SHADOW_GRANULE. A larger block than SHADOW_MAX_SIZE is
 * entered with that size. */
enum { SHADOW_GRANULE = 16, SHADOW_MAX_SIZE = (1 << 25) - 1 };

typedef enum {
    BLOCK_NONE,
    BLOCK_LIVE,
    BLOCK_INSPECTED, /* live, and held for a moment by a thread that checks it */
    BLOCK_DAMAGED,   /* live, and an overflow of it has been reported */
    BLOCK_WAITING,   /* freed and in quarantine, with the contents that the allocator would leave */
    BLOCK_POISONED,  /* the same, but full of poison */
    BLOCK_RETIRED,   /* freed, and too damaged to be given back */
    BLOCK_RELEASED,  /* given back to the allocator */
} BlockState;

typedef union {
    uint32_t bits;
    struct {
        uint32_t size : 25;  /* as it was asked for */
        uint32_t family : 2; /* a CallFamily */
        uint32_t is_plugins : 1;
        uint32_t is_padded : 1;
        uint32_t state : 3;
    };
} BlockEntry;

/* An entry in the state BLOCK_NONE has room for this much other data. */
enum { SHADOW_SPARE_MASK = (1 << 29) - 1 };

typedef _Atomic uint32_t ShadowSlot;

/* NULL if `address` is not aligned to a granule, or if no block near it has been entered. */
ShadowSlot *shadow_find(uintptr_t address);
/* The same, but it makes room for the entry. NULL if there is no memory. */
ShadowSlot *shadow_claim(uintptr_t address, bool is_plugins);

static inline BlockEntry shadow_read(const ShadowSlot *slot)
{
    return (BlockEntry){ slot ? atomic_load_explicit(slot, memory_order_acquire) : 0 };
}

static inline void shadow_write(ShadowSlot *slot, BlockEntry entry)
{
    atomic_store_explicit(slot, entry.bits, memory_order_release);
}

/* False if another thread has changed the entry since `*entry` was read. */
static inline bool shadow_change_state(ShadowSlot *slot, BlockEntry *entry, BlockState state)
{
    BlockEntry before = *entry, after = *entry;

    after.state = state;
    if (!atomic_compare_exchange_strong(slot, &before.bits, after.bits))
        return false;
    *entry = after;
    return true;
}

/* The nearest block that begins at `address` or up to `reach` bytes below, and that the allocator
 * has not got back. 0 if there is none. */
uintptr_t shadow_block_below(uintptr_t address, size_t reach, BlockEntry *entry);
/* Calls `func` for each block in the state BLOCK_LIVE. It may leave out the host's, unless
 * `with_hosts` is set. */
void shadow_foreach_live(bool with_hosts,
                         void (*func)(uintptr_t block, ShadowSlot *slot, void *data), void *data);

#endif
