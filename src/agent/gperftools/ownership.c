#include "agent/gperftools/ownership.h"

#include <gnu/libc-version.h>
#include <malloc.h>

#include "agent/gperftools/library.h"
#include "agent/os/system.h"

#pragma GCC diagnostic ignored "-Wdeprecated-declarations"

/* Two words precede a block: where a mapped chunk lies in its mapping, then its size and flags. */
enum { ALIGNMENT = 16, IS_MAPPED = 2, IS_OF_THREAD_HEAP = 4, FLAGS = 7 };
enum { THREAD_HEAP_SPACING = sizeof(void *) == 8 ? 64 << 20 : 1 << 20 };

/* As system_can_read(), which this library lacks. */
static bool can_read(uintptr_t address)
{
    KEEP_ERRNO();

    return address >= MIN_PAGE_BYTES && syscall(SYS_rt_sigprocmask, -1, address, NULL, 8) < 0 &&
           errno == EINVAL;
}

/* Such a heap begins with its arena, the heap before it, and its size. */
static bool is_in_thread_heap(uintptr_t address)
{
    const uintptr_t *heap = (const uintptr_t *)(address - address % THREAD_HEAP_SPACING);

    return can_read((uintptr_t)heap) && can_read(heap[0]) && heap[2] % PAGE_BYTES == 0 &&
           heap[2] <= THREAD_HEAP_SPACING && address - (uintptr_t)heap < heap[2];
}

static bool is_glibcs(uintptr_t address)
{
    const uintptr_t *header = (const uintptr_t *)address - 2;

    if (address % ALIGNMENT || !can_read((uintptr_t)header) || library_path_at((void *)address))
        return false;
    if (header[1] & IS_MAPPED)
        return ((uintptr_t)header - header[0]) % PAGE_BYTES == 0 && header[1] > FLAGS &&
               (header[0] + (header[1] & ~(uintptr_t)FLAGS)) % PAGE_BYTES == 0;
    if (header[1] & IS_OF_THREAD_HEAP)
        return is_in_thread_heap(address);
    return (uintptr_t)sbrk(0) - address < (unsigned)mallinfo().arena;
}

Ownership ownership_of(const void *block)
{
    if (library_path_at(malloc_usable_size) != library_path_at(gnu_get_libc_version))
        return OWNERSHIP_UNKNOWN;
    return is_glibcs((uintptr_t)block) ? OWNERSHIP_OWNED : OWNERSHIP_NOT_OWNED;
}
