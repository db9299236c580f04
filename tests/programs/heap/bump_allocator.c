/* An allocator to link into a host or a plugin. At exit or unload it says how often it was used. */
#include <stdatomic.h>
#include <string.h>

#include "work.h"

enum { ALIGNMENT = 16 };

static _Alignas(ALIGNMENT) char arena[16 << 20];
static atomic_size_t used, served;

FRAME void *malloc(size_t size)
{
    const size_t start = atomic_fetch_add(&used, (size / ALIGNMENT + 1) * ALIGNMENT);

    REQUIRE(start + size <= sizeof arena);
    served++;
    return arena + start;
}

FRAME void free(void *block)
{
    REQUIRE(!block || (uintptr_t)block - (uintptr_t)arena < sizeof arena);
}

void *calloc(size_t count, size_t size)
{
    return malloc(count * size);
}

void *realloc(void *block, size_t size)
{
    void *moved = malloc(size);

    return block ? memmove(moved, block, size) : moved;
}

__attribute__((destructor)) static void say_use(void)
{
    say("bump allocator served %zu\n", (size_t)served);
}
