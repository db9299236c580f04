#include "agent/check/placement.h"

#include <dlfcn.h>

#include "agent/check/watch.h"
#include "agent/hooks/loaded.h"

Allocator host_heap;
bool placement_is_glibc, placement_is_bypassed;

static size_t (*usable_size)(void *); /* NULL unless it is the allocator's own */

bool placement_is_allocators(const char *name)
{
    return loaded_map_at((uintptr_t)hooks_look_up(RTLD_NEXT, name)) ==
           loaded_map_at((uintptr_t)hooks_look_up(RTLD_NEXT, "malloc"));
}

void placement_start(void)
{
    host_heap = real_heap;
    placement_is_glibc = watch_is_in_libc(real_heap.malloc) && watch_is_in_libc(real_heap.free);
    /* A mere wrapper of malloc has no need to define this one. */
    placement_is_bypassed =
        loaded_map_at((uintptr_t)hooks_look_up(RTLD_DEFAULT, "malloc_usable_size")) !=
        loaded_map_at((uintptr_t)placement_start);
    if (placement_is_allocators("malloc_usable_size"))
        usable_size = hooks_look_up(RTLD_NEXT, "malloc_usable_size");
}

size_t placement_room(void *block)
{
    enum { FLAGS = 7, WORD = sizeof(size_t) };
    const size_t chunk = placement_header(block) & ~(size_t)FLAGS;

    if (!placement_is_glibc)
        return usable_size ? usable_size(block) : 0;
    return chunk - (placement_is_mapped(block) ? 2 * WORD : WORD);
}

void *placement_take(size_t size, size_t alignment)
{
    if (!alignment)
        return host_heap.calloc(1, size);

    void *block = host_heap.memalign(alignment, size);
    if (block && !placement_is_mapped(block))
        wipe_memory(block, placement_room(block) ?: size);
    return block;
}

void placement_give_back(void *block)
{
    if (placement_is_glibc && !placement_is_mapped(block))
        wipe_memory(block, placement_room(block));
    host_heap.free(block);
}

bool placement_refuses(const void *address)
{
    enum { ALIGNMENT = 16, FLAGS = 7, WORD = sizeof(size_t) };
    const uintptr_t chunk = (uintptr_t)address - 2 * WORD;

    if (!placement_is_glibc)
        return false;
    if ((uintptr_t)address % ALIGNMENT)
        return true;
    if ((uintptr_t)address % PAGE_BYTES == 0 && !system_can_read(page_floor(chunk)))
        return true;

    const size_t size = placement_header(address) & ~(size_t)FLAGS;
    if (placement_is_mapped(address))
        return (chunk + size) % PAGE_BYTES != 0;
    return size < 4 * WORD || size % ALIGNMENT || size > -chunk;
}
