#include "agent/check/quarantine.h"

#include <malloc.h>

#include "agent/check/watch.h"
#include "agent/hooks/malloc.h"

enum { SMALL_BLOCK = 1 << 10, LARGE_BLOCK = 256 << 10, RECENT = 64, WAITING = 1 << 16 };

static Allocator libc;
static void *_Atomic slots[QUARANTINE_SLOTS];
static _Atomic unsigned small_count, large_count;
static size_t recent_sizes[2][RECENT];
static void *_Atomic waiting[WAITING]; /* most of the blocks in `slots`, by address */

/* Such a block comes from the kernel as zeros, and goes straight back to it. */
static bool is_mapped(const void *block)
{
    enum { IS_MMAPPED = 2 };

    return ((const size_t *)block)[-1] & IS_MMAPPED;
}

static void *cleared(void *block)
{
    if (block && !is_mapped(block))
        wipe_memory(block, malloc_usable_size(block));
    return block;
}

static void *_Atomic *slot_for(bool is_small, unsigned number)
{
    return is_small ? &slots[number % QUARANTINE_SMALL]
                    : &slots[QUARANTINE_SMALL + number % QUARANTINE_LARGE];
}

static void *_Atomic *waiting_entry(const void *block)
{
    return &waiting[(uintptr_t)block / 16 % WAITING];
}

/* A waiting block keeps its contents, so a host that reads it too late behaves as it would. */
static void delay_free(void *block)
{
    const size_t size = block && !is_mapped(block) ? malloc_usable_size(block) : 0;

    if (size && size <= LARGE_BLOCK) {
        const bool is_small = size <= SMALL_BLOCK;
        const unsigned number = is_small ? small_count++ : large_count++;

        recent_sizes[is_small][number % RECENT] = size;
        /* A double free must end the host as it would without us. */
        if (atomic_exchange(waiting_entry(block), block) == block) {
            libc.free(block);
            libc.free(block);
        }
        block = atomic_exchange(slot_for(is_small, number), block);

        void *expected = block;
        atomic_compare_exchange_strong(waiting_entry(block), &expected, NULL);
    }
    libc.free(cleared(block));
}

static void *clear_malloc(size_t size)
{
    return libc.calloc(1, size);
}

/* glibc's own would free the old block as it is. */
static void *clear_realloc(void *block, size_t size)
{
    if (!block)
        return clear_malloc(size);
    if (is_mapped(block))
        return libc.realloc(block, size);
    if (!size) {
        delay_free(block);
        return NULL;
    }

    const size_t room = malloc_usable_size(block);
    if (size <= room && size >= room / 2) {
        wipe_memory((char *)block + size, room - size);
        return block;
    }

    /* The spare room keeps growth by small steps linear. */
    void *moved = clear_malloc(size > room && size < room + room / 2 ? room + room / 2 : size);
    if (moved) {
        memcpy(moved, block, size < room ? size : room);
        delay_free(block);
    }
    return moved;
}

static int clear_posix_memalign(void **block, size_t alignment, size_t size)
{
    const int error = libc.posix_memalign(block, alignment, size);

    if (!error)
        cleared(*block);
    return error;
}

static void *clear_aligned_alloc(size_t alignment, size_t size)
{
    return cleared(libc.aligned_alloc(alignment, size));
}

static void *clear_memalign(size_t alignment, size_t size)
{
    return cleared(libc.memalign(alignment, size));
}

void quarantine_start(void)
{
    if (!watch_is_in_libc(real_heap.malloc) || !watch_is_in_libc(real_heap.free) ||
        !watch_is_in_libc(malloc_usable_size))
        return;
    libc = real_heap;
    real_heap.malloc = clear_malloc;
    real_heap.free = delay_free;
    real_heap.realloc = clear_realloc;
    real_heap.posix_memalign = clear_posix_memalign;
    real_heap.aligned_alloc = clear_aligned_alloc;
    real_heap.memalign = clear_memalign;
}

uintptr_t quarantine_address(void)
{
    return libc.malloc ? (uintptr_t)slots : 0;
}

/* A race with a free can pair a block with the wrong size, which the block's own rules out. */
static bool ring_holds(bool is_small, unsigned count, uintptr_t address)
{
    for (unsigned number = count - RECENT; number != count; number++) {
        void *block = *slot_for(is_small, number);
        const uintptr_t offset = address - (uintptr_t)block;

        if (block && offset < recent_sizes[is_small][number % RECENT] &&
            offset < malloc_usable_size(block))
            return true;
    }
    return false;
}

bool quarantine_holds(const void *address)
{
    return ring_holds(true, small_count, (uintptr_t)address) ||
           ring_holds(false, large_count, (uintptr_t)address);
}
