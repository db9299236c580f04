/* The malloc family. Each exported function is a test and a jump, which keeps a dormant agent
 * cheap; the record_ function behind it has the frame from which the walk starts. libc's
 * reallocarray, strdup and the like come here by themselves. */
#include "agent/hooks/malloc.h"

#include <malloc.h>
#include <stdlib.h>

#include "agent/hooks/hooks.h"

#define NOINLINE static __attribute__((noinline))

/* Before glibc 2.34, the dlsym() that finds the real one calls calloc, and can do without. */
static void *no_calloc_yet(size_t count, size_t size)
{
    (void)count, (void)size;
    return NULL;
}

Allocator real_heap = { .calloc = no_calloc_yet };

_Atomic bool awaits_first_thread;

#define IGNORED SIZE_MAX

/* A hint about the next allocation; none while `size` is 0. */
static __thread struct {
    size_t size, record_as;
} expected __attribute__((tls_model("initial-exec")));

void malloc_expect(size_t size, size_t alignment)
{
    expected.size = ((size ?: 1) + alignment - 1) & ~(alignment - 1);
    expected.record_as = size;
}

void malloc_ignore(size_t size)
{
    expected.size = size;
    expected.record_as = IGNORED;
}

static inline void *finish(Thread *thread, void *block, size_t size, const uintptr_t *frame,
                           uint32_t slot)
{
    if (!thread)
        return block;
    heap_call_end();
    if (UNLIKELY(expected.size)) {
        if (size == expected.size)
            size = expected.record_as;
        expected.size = 0;
    }
    if (size != IGNORED)
        heap_allocated(thread, block, size, frame, slot);
    thread_leave();
    return block;
}

/* A last argument is a statement that comes first. */
#define ALLOCATOR(name, function, parameters, arguments, size, ...)                              \
    NOINLINE void *record_##name parameters                                                      \
    {                                                                                            \
        Thread *thread = thread_enter();                                                         \
        const uint32_t slot = heap_call_begin(thread, size, THIS_FRAME());                       \
                                                                                                 \
        return finish(thread, real_heap.name arguments, size, THIS_FRAME(), slot);               \
    }                                                                                            \
    EXPORT void *function parameters;                                                            \
    EXPORT void *function parameters                                                             \
    {                                                                                            \
        __VA_ARGS__;                                                                             \
        return heap_skips_allocation(size) ? real_heap.name arguments : record_##name arguments; \
    }                                                                                            \
    HOOK(#name, function, real_heap.name)

/* Apart, so that a free saves no registers for the loop. */
NOINLINE void release_signal_stack(const void *block)
{
    NOTIFY(signal_stack_releasing, block, 1);
}

#define DEALLOCATOR(name, function, parameters, arguments)        \
    NOINLINE void record_##name parameters                        \
    {                                                             \
        if (UNLIKELY(block == self.signal_stack))                 \
            release_signal_stack(block);                          \
        RECORD_FREE(block, real_heap.name arguments);             \
    }                                                             \
    EXPORT void function parameters;                              \
    EXPORT void function parameters                               \
    {                                                             \
        if (heap_skips_free(block) && block != self.signal_stack) \
            real_heap.name arguments;                             \
        else if (block)                                           \
            record_##name arguments;                              \
    }                                                             \
    HOOK(#name, function, real_heap.name)

/* A realloc is a free, stamped before the call, and an allocation, stamped after it. */
#define REALLOCATOR(name, function, parameters, arguments)                                      \
    NOINLINE void *record_##name parameters                                                     \
    {                                                                                           \
        Thread *thread = thread_enter();                                                        \
        const uint32_t slot = heap_call_begin(thread, size, THIS_FRAME());                      \
        const bool is_told = thread && heap_freeing(thread, block, slot);                       \
        void *moved = real_heap.name arguments;                                                 \
                                                                                                \
        if (is_told && size && !moved)                                                          \
            heap_not_freed(thread, block);                                                      \
        return finish(thread, moved, size, THIS_FRAME(), slot);                                 \
    }                                                                                           \
    EXPORT void *function parameters;                                                           \
    EXPORT void *function parameters                                                            \
    {                                                                                           \
        return heap_skips_free(block) && heap_skips_allocation(size) ? real_heap.name arguments \
                                                                     : record_##name arguments; \
    }                                                                                           \
    HOOK(#name, function, real_heap.name)

/* clang-format off */
ALLOCATOR(malloc, malloc, (size_t size), (size), size);
ALLOCATOR(calloc, calloc, (size_t count, size_t size), (count, size), count * size,
          check_for_first_thread());
ALLOCATOR(aligned_alloc, aligned_alloc, (size_t align, size_t size), (align, size), size);
ALLOCATOR(memalign, memalign, (size_t align, size_t size), (align, size), size);
ALLOCATOR(valloc, valloc, (size_t size), (size), size);
ALLOCATOR(pvalloc, pvalloc, (size_t size), (size), size);
REALLOCATOR(realloc, realloc, (void *block, size_t size), (block, size));
DEALLOCATOR(free, free, (void *block), (block));

/* C23's and jemalloc's. Under their own names a host would find them even where its allocator lacks
 * them, so references reach them by rebinding. They are exported for the probes of --realtime. */
DEALLOCATOR(free_sized, plugprof_free_sized, (void *block, size_t size), (block, size));
DEALLOCATOR(free_aligned_sized, plugprof_free_aligned_sized,
            (void *block, size_t align, size_t size), (block, align, size));
ALLOCATOR(mallocx, plugprof_mallocx, (size_t size, int flags), (size, flags), size);
REALLOCATOR(rallocx, plugprof_rallocx, (void *block, size_t size, int flags), (block, size, flags));
DEALLOCATOR(dallocx, plugprof_dallocx, (void *block, int flags), (block, flags));
DEALLOCATOR(sdallocx, plugprof_sdallocx, (void *block, size_t size, int flags),
            (block, size, flags));
/* clang-format on */

EXPORT int posix_memalign(void **block, size_t alignment, size_t size)
{
    if (heap_skips_allocation(size))
        return real_heap.posix_memalign(block, alignment, size);

    Thread *thread = thread_enter();
    const uint32_t slot = heap_call_begin(thread, size, THIS_FRAME());
    const int error = real_heap.posix_memalign(block, alignment, size);

    finish(thread, error ? NULL : *block, size, THIS_FRAME(), slot);
    return error;
}
HOOK("posix_memalign", posix_memalign, real_heap.posix_memalign);
