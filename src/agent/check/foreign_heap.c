#include "agent/check/foreign_heap.h"

#include <dlfcn.h>
#include <malloc.h>

#include "agent/check/watch.h"
#include "agent/hooks/loaded.h"
#include "agent/hooks/malloc.h"
#include "agent/hooks/mappings.h"

enum { SMALL_BLOCK = 1 << 10, LARGE_BLOCK = 256 << 10, HUGE_BLOCK = 64 << 20 };
enum { SMALL_SLOTS = 16384, LARGE_SLOTS = 128 };

/* How a waiting block is to be released; it is kept in the low bits of the address. */
typedef enum { BY_FREE, BY_DELETE, BY_DELETE_ARRAY, FAMILY_MASK } Family;

static const struct link_map *library; /* the allocator's */
static bool is_known;
static Allocator foreign;
static size_t (*usable_size)(void *); /* the allocator's own, and not our hook */
static void (*release[FAMILY_MASK])(void *);
static _Atomic uintptr_t slots[SMALL_SLOTS + LARGE_SLOTS];
static _Atomic unsigned small_count, large_count;
static _Atomic bool frees_at_once;

/* From byte `kept` on. Only what is not zero is written, so untouched pages stay unbacked. */
static void *cleared(void *block, size_t kept)
{
    const size_t size = block ? usable_size(block) : 0;
    uintptr_t *words = block;

    for (size_t i = (kept + sizeof *words - 1) / sizeof *words;
         size <= HUGE_BLOCK && i < size / sizeof *words; i++)
        if (words[i])
            words[i] = 0;
    return block;
}

static void release_entry(uintptr_t entry)
{
    if (entry)
        release[entry & FAMILY_MASK]((void *)(entry & ~(uintptr_t)FAMILY_MASK));
}

static void delay(void *block, Family family)
{
    const size_t size = block && !frees_at_once ? usable_size(block) : 0;

    if (!size || size > LARGE_BLOCK || (uintptr_t)block & FAMILY_MASK) {
        release[family](block);
        return;
    }

    const unsigned slot = size <= SMALL_BLOCK ? small_count++ % SMALL_SLOTS
                                              : SMALL_SLOTS + large_count++ % LARGE_SLOTS;
    release_entry(atomic_exchange(&slots[slot], (uintptr_t)block | family));
}

/* A block must not wait beyond the end of the heap or arena that it lies in. */
static void stop_delaying(void)
{
    if (!foreign.malloc || atomic_exchange(&frees_at_once, true))
        return;
    NOTIFY(heap_may_vanish);
    for (size_t i = 0; i < sizeof slots / sizeof *slots; i++)
        release_entry(atomic_exchange(&slots[i], 0));
}

static void (*real_destroy_heap)(void *);
static void destroy_heap(void *heap)
{
    stop_delaying();
    real_destroy_heap(heap);
}
HOOK("mi_heap_destroy", destroy_heap, real_destroy_heap);

/* Only an arena that the program has created can be reset or destroyed. */
static int (*real_control)(const char *, void *, size_t *, void *, size_t);
static int control(const char *name, void *old, size_t *old_size, void *value, size_t size)
{
    if (name && strcmp(name, "arenas.create") == 0)
        stop_delaying();
    return real_control(name, old, old_size, value, size);
}
HOOK("mallctl", control, real_control);

#define CLEARING(name, parameters, arguments)      \
    static void *clear_##name parameters           \
    {                                              \
        return cleared(foreign.name arguments, 0); \
    }

/* clang-format off */
CLEARING(malloc, (size_t size), (size))
CLEARING(aligned_alloc, (size_t align, size_t size), (align, size))
CLEARING(memalign, (size_t align, size_t size), (align, size))
CLEARING(mallocx, (size_t size, int flags), (size, flags))
/* clang-format on */

static int clear_posix_memalign(void **block, size_t alignment, size_t size)
{
    const int error = foreign.posix_memalign(block, alignment, size);

    if (!error)
        cleared(*block, 0);
    return error;
}

/* The allocator's own would give the old address out again at once. */
static void *clear_realloc(void *block, size_t size)
{
    const size_t room = block ? usable_size(block) : 0;

    /* Until its constructor has run, tcmalloc knows no block's size. */
    if (block && !room)
        return foreign.realloc(block, size);
    if (size <= room || room > LARGE_BLOCK)
        return cleared(foreign.realloc(block, size), room);

    void *moved = foreign.malloc(size);
    if (moved && block) {
        memcpy(moved, block, room);
        delay(block, BY_FREE);
    }
    return cleared(moved, room);
}

static void *clear_rallocx(void *block, size_t size, int flags)
{
    const size_t room = usable_size(block);

    return cleared(foreign.rallocx(block, size, flags), room);
}

/* Each of these serves the sized form too, whose size it ignores. */
static void delay_free(void *block)
{
    delay(block, BY_FREE);
}

static void delay_delete(void *block)
{
    delay(block, BY_DELETE);
}

static void delay_delete_array(void *block)
{
    delay(block, BY_DELETE_ARRAY);
}

static void *(*foreign_new)(size_t), *(*foreign_new_array)(size_t);

static void *clear_new(size_t size)
{
    return cleared(foreign_new(size), 0);
}

static void *clear_new_array(size_t size)
{
    return cleared(foreign_new_array(size), 0);
}

static bool is_allocators(const void *function)
{
    return function && loaded_map_at((uintptr_t)function) == library;
}

/* Returns what the hook led to. The C++ runtime's operators stay, since they call malloc. */
static void *replace_operator(const char *name, void *ours)
{
    for (const Hook *hook = hooks_begin; hook < hooks_end; hook++) {
        void *real = *hook->real;

        if (strcmp(hook->name, name) == 0 && is_allocators(real)) {
            *hook->real = ours;
            return real;
        }
    }
    return NULL;
}

static void replace_operators(void)
{
    foreign_new = replace_operator("_Znw" ARCH_MANGLED_SIZE_T, clear_new);
    foreign_new_array = replace_operator("_Zna" ARCH_MANGLED_SIZE_T, clear_new_array);
    if ((release[BY_DELETE] = replace_operator("_ZdlPv", delay_delete)))
        replace_operator("_ZdlPv" ARCH_MANGLED_SIZE_T, delay_delete);
    if ((release[BY_DELETE_ARRAY] = replace_operator("_ZdaPv", delay_delete_array)))
        replace_operator("_ZdaPv" ARCH_MANGLED_SIZE_T, delay_delete_array);
}

static bool is_known_allocator(void)
{
    static const char *const signs[] = { "mallctl", "tc_malloc", "mi_malloc" };

    if (hooks_first_malloc != (void *)malloc && !hooks_is_plt_entry(hooks_first_malloc))
        return false;
    for (size_t i = 0; i < sizeof signs / sizeof *signs; i++)
        if (is_allocators(hooks_look_up(RTLD_NEXT, signs[i])))
            return is_allocators(usable_size);
    return false;
}

void foreign_heap_start(void)
{
    library = loaded_map_at((uintptr_t)hooks_look_up(RTLD_NEXT, "malloc"));
    usable_size = hooks_look_up(RTLD_NEXT, "malloc_usable_size");
    is_known = !watch_is_in_libc(usable_size) && is_known_allocator();
    if (is_known)
        mappings_announce_early();
    /* A wrapper that is there already does the same work. */
    if (!is_known || !is_allocators(real_heap.malloc))
        return;
    foreign = real_heap;
    /* tcmalloc's allocates at its first call, which must not be from within a wrapper. */
    usable_size(NULL);
    release[BY_FREE] = foreign.free;
    real_heap.malloc = clear_malloc;
    real_heap.free = delay_free;
    real_heap.realloc = clear_realloc;
    real_heap.posix_memalign = clear_posix_memalign;
    real_heap.aligned_alloc = clear_aligned_alloc;
    real_heap.memalign = clear_memalign;
    if (foreign.mallocx && foreign.rallocx) {
        real_heap.mallocx = clear_mallocx;
        real_heap.rallocx = clear_rallocx;
    }
    replace_operators();
}

bool foreign_heap_can_vanish(void)
{
    return frees_at_once;
}

bool foreign_heap_is_cleared(void)
{
    return is_known;
}
