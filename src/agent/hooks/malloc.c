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
#define ALLOCATOR(linkage, name, function, parameters, arguments, size, ...)                     \
    NOINLINE void *record_##name parameters                                                      \
    {                                                                                            \
        Thread *thread = thread_enter();                                                         \
        const uint32_t slot = heap_call_begin(thread, size, THIS_FRAME());                       \
                                                                                                 \
        return finish(thread, real_heap.name arguments, size, THIS_FRAME(), slot);               \
    }                                                                                            \
    linkage void *function parameters                                                            \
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

#define DEALLOCATOR(linkage, name, function, parameters, arguments) \
    NOINLINE void record_##name parameters                          \
    {                                                               \
        if (UNLIKELY(block == self.signal_stack))                   \
            release_signal_stack(block);                            \
        RECORD_FREE(block, real_heap.name arguments);               \
    }                                                               \
    linkage void function parameters                                \
    {                                                               \
        if (heap_skips_free(block) && block != self.signal_stack)   \
            real_heap.name arguments;                               \
        else if (block)                                             \
            record_##name arguments;                                \
    }                                                               \
    HOOK(#name, function, real_heap.name)

/* A realloc is a free, stamped before the call, and an allocation, stamped after it. */
#define REALLOCATOR(linkage, name, function, parameters, arguments)                             \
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
    linkage void *function parameters                                                           \
    {                                                                                           \
        return heap_skips_free(block) && heap_skips_allocation(size) ? real_heap.name arguments \
                                                                     : record_##name arguments; \
    }                                                                                           \
    HOOK(#name, function, real_heap.name)

/* clang-format off */
ALLOCATOR(EXPORT, malloc, malloc, (size_t size), (size), size);
ALLOCATOR(EXPORT, calloc, calloc, (size_t count, size_t size), (count, size), count * size,
          check_for_first_thread());
ALLOCATOR(EXPORT, aligned_alloc, aligned_alloc, (size_t align, size_t size), (align, size), size);
ALLOCATOR(EXPORT, memalign, memalign, (size_t align, size_t size), (align, size), size);
ALLOCATOR(EXPORT, valloc, valloc, (size_t size), (size), size);
ALLOCATOR(EXPORT, pvalloc, pvalloc, (size_t size), (size), size);
REALLOCATOR(EXPORT, realloc, realloc, (void *block, size_t size), (block, size));
DEALLOCATOR(EXPORT, free, free, (void *block), (block));

/* C23's and jemalloc's. */
DEALLOCATOR(static, free_sized, our_free_sized, (void *block, size_t size), (block, size));
DEALLOCATOR(static, free_aligned_sized, our_free_aligned_sized,
            (void *block, size_t align, size_t size), (block, align, size));
ALLOCATOR(static, mallocx, our_mallocx, (size_t size, int flags), (size, flags), size);
REALLOCATOR(static, rallocx, our_rallocx, (void *block, size_t size, int flags),
            (block, size, flags));
DEALLOCATOR(static, dallocx, our_dallocx, (void *block, int flags), (block, flags));
DEALLOCATOR(static, sdallocx, our_sdallocx, (void *block, size_t size, int flags),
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
