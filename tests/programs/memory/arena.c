/* A plugin with an allocator of its own: an arena from malloc, from mmap with -DMAPPED, or in its
 * own data with -DSTATIC. With -DTOLD it reports its blocks through plugprof.h. With -DLEAK it
 * loses 50 blocks of 200 bytes, and keeps the arena. */
#include <setjmp.h>
#include <stdlib.h>
#include <sys/mman.h>

#ifdef TOLD
#include "plugprof.h"
#endif

#define KEEP __attribute__((noipa))

enum { ARENA_SIZE = 1 << 20 };

typedef struct {
    char *start;
    size_t used;
} Arena;

static Arena the_arena;
static jmp_buf out_of_memory;

KEEP static void open_arena(Arena *arena)
{
#if defined MAPPED
    arena->start = mmap(0, ARENA_SIZE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
#elif defined STATIC
    static char space[ARENA_SIZE];
    arena->start = space;
#else
    arena->start = malloc(ARENA_SIZE);
#endif
}

KEEP void *arena_take(Arena *arena, size_t size)
{
    char *block = arena->start + arena->used;

    if (size > ARENA_SIZE - arena->used)
        longjmp(out_of_memory, 1);
    arena->used += size;
    return block;
}

KEEP void arena_give_back(Arena *arena, char *block)
{
    *block = (char)arena->used;
}

static inline __attribute__((always_inline)) char *take(size_t size)
{
    char *block = arena_take(&the_arena, size);

#ifdef TOLD
    plugprof_pool_allocated(&the_arena, block, size);
#endif
    return block;
}

KEEP static void scratch(void)
{
    char *block = take(64);

#ifdef TOLD
    plugprof_pool_freed(&the_arena, block);
#endif
    arena_give_back(&the_arena, block);
}

KEEP static void remember(void)
{
    *take(200) = 1;
}

KEEP static void use_malloc(void)
{
    void *volatile block = malloc(33);

    free(block);
}

void plugin_main(void)
{
    open_arena(&the_arena);
    for (int i = 0; i < 50; i++) {
        scratch();
        remember();
    }
    if (!setjmp(out_of_memory))
        take(ARENA_SIZE);
    use_malloc();
#if !defined LEAK && defined MAPPED
    munmap(the_arena.start, ARENA_SIZE);
#elif !defined LEAK && !defined STATIC
    free(the_arena.start);
#endif
}
