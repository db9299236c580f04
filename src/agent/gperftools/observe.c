#include "agent/gperftools/observe.h"

#include "agent/hooks/malloc.h"

static Allocator unobserved;
static NewHook *_Atomic new_hook;
static DeleteHook *delete_hook;

static void *made(void *block, size_t size)
{
    new_hook(block, size);
    return block;
}

#define OBSERVED(name, parameters, arguments, size)   \
    static void *observed_##name parameters           \
    {                                                 \
        return made(unobserved.name arguments, size); \
    }

/* clang-format off */
OBSERVED(malloc, (size_t size), (size), size)
OBSERVED(calloc, (size_t count, size_t size), (count, size), count * size)
OBSERVED(aligned_alloc, (size_t align, size_t size), (align, size), size)
OBSERVED(memalign, (size_t align, size_t size), (align, size), size)
OBSERVED(valloc, (size_t size), (size), size)
OBSERVED(pvalloc, (size_t size), (size), size)
/* clang-format on */

static void observed_free(void *block)
{
    delete_hook(block);
    unobserved.free(block);
}

static void *observed_realloc(void *block, size_t size)
{
    if (block)
        delete_hook(block);
    return block && !size ? unobserved.realloc(block, size)
                          : made(unobserved.realloc(block, size), size);
}

static int observed_posix_memalign(void **block, size_t align, size_t size)
{
    const int error = unobserved.posix_memalign(block, align, size);

    if (!error)
        new_hook(*block, size);
    return error;
}

void plugprof_observe_heap(NewHook *on_new, DeleteHook *on_delete)
{
    if (thread_enter()) /* resolves the hooks */
        thread_leave();
    if (atomic_exchange(&new_hook, on_new))
        return;
    delete_hook = on_delete;
    unobserved = real_heap;
    atomic_thread_fence(memory_order_seq_cst);
    real_heap.malloc = observed_malloc;
    real_heap.calloc = observed_calloc;
    real_heap.aligned_alloc = observed_aligned_alloc;
    real_heap.memalign = observed_memalign;
    real_heap.valloc = observed_valloc;
    real_heap.pvalloc = observed_pvalloc;
    real_heap.free = observed_free;
    real_heap.realloc = observed_realloc;
    real_heap.posix_memalign = observed_posix_memalign;
}
