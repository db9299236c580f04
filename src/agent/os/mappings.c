#include "agent/os/mappings.h"

#include <stdatomic.h>

#include "agent/os/system.h"
#include "arch/native.h"

/* Two for each thread, and some to spare. Further ones work, but are taken for the host's. */
enum { MAX_MAPPINGS = 20000 };

typedef struct {
    _Atomic uintptr_t start; /* 0 in a vacant entry */
    _Atomic size_t size;
} OwnMapping;

static OwnMapping mappings[MAX_MAPPINGS];
static _Atomic size_t used; /* no entry from here on has ever been taken */
static _Atomic bool host_locks_memory;

#pragma GCC visibility push(hidden)
extern const char library_start[] __asm__("__ehdr_start");
extern const char library_end[] __asm__("_end");
#pragma GCC visibility pop

static void remember(uintptr_t start, size_t size)
{
    for (size_t i = 0; i < MAX_MAPPINGS; i++) {
        uintptr_t vacant = 0;

        if (mappings[i].start ||
            !atomic_compare_exchange_strong(&mappings[i].start, &vacant, start))
            continue;
        mappings[i].size = page_ceil(size);
        for (size_t seen = used; seen <= i && !atomic_compare_exchange_weak(&used, &seen, i + 1);)
            continue;
        return;
    }
}

static void forget(uintptr_t start)
{
    for (size_t i = used; i-- > 0;) {
        if (mappings[i].start == start) {
            mappings[i].size = 0;
            mappings[i].start = 0;
            return;
        }
    }
}

static void unlock(uintptr_t start, size_t size)
{
    if (system_permits(SYS_munlock, (long)start, (long)size))
        system_call(SYS_munlock, start, size);
}

static void *map(void *address, size_t size, int flags, int fd)
{
    return (void *)system_call(ARCH_SYS_MMAP, address, size, PROT_READ | PROT_WRITE, flags, fd, 0L);
}

/* Under MCL_FUTURE a new mapping is locked, filled and counted at once. One that is unlocked while
 * it is a single page stays unlocked when it grows. */
static void *map_unlocked(void *address, size_t size, int flags)
{
    void *page = map(address, PAGE_BYTES, flags, -1);

    if (page == MAP_FAILED)
        return page;
    unlock((uintptr_t)page, PAGE_BYTES);

    void *memory = (void *)system_call(SYS_mremap, page, PAGE_BYTES, size, MREMAP_MAYMOVE);
    if (memory == MAP_FAILED)
        system_call(SYS_munmap, page, PAGE_BYTES);
    return memory;
}

void *system_map(void *address, size_t size, int flags, int fd)
{
    /* Growing may move it. The address of a reservation is only a wish. */
    const bool can_grow = (!address || flags & MAP_NORESERVE) && fd < 0 && flags & MAP_PRIVATE;
    void *memory = host_locks_memory && can_grow ? map_unlocked(address, size, flags)
                                                 : map(address, size, flags, fd);

    if (memory == MAP_FAILED)
        return NULL;
    if (flags & MAP_FIXED)
        forget((uintptr_t)memory);
    remember((uintptr_t)memory, size);
    /* Also if another thread has called mlockall() meanwhile. */
    if (host_locks_memory)
        unlock((uintptr_t)memory, size);
    return memory;
}

void system_unmap(void *address, size_t size)
{
    forget((uintptr_t)address);
    system_call(SYS_munmap, address, size);
}

static AddressRange library_range(void)
{
    return (AddressRange){ (uintptr_t)library_start, page_ceil((uintptr_t)library_end) };
}

static void keep_lower(AddressRange *first, AddressRange range, AddressRange own)
{
    const uintptr_t start = own.start > range.start ? own.start : range.start;
    const uintptr_t end = own.end < range.end ? own.end : range.end;

    if (start < end && start < first->start)
        *first = (AddressRange){ start, end };
}

AddressRange mappings_first_own(AddressRange range)
{
    AddressRange first = { range.end, range.end };

    keep_lower(&first, range, library_range());
    for (size_t i = 0; i < used; i++) {
        const uintptr_t start = mappings[i].start;

        if (start)
            keep_lower(&first, range, (AddressRange){ start, start + mappings[i].size });
    }
    return first;
}

void mappings_expect_locking(void)
{
    host_locks_memory = true;
}

void mappings_unlock_all(void)
{
    const AddressRange library = library_range();

    unlock(library.start, library.end - library.start);
    for (size_t i = 0; i < used; i++) {
        const uintptr_t start = mappings[i].start;

        if (start)
            unlock(start, mappings[i].size);
    }
}
