/* LeakSanitizer cannot see the dynamic loader's pointers, so it exempts each block whose direct
 * caller is the loader. Behind our hooks that caller is the agent, which must then exempt them. */
#include "agent/hooks/sanitizer.h"

#include "agent/hooks/hooks.h"
#include "agent/hooks/loaded.h"
#include "agent/hooks/malloc.h"

bool sanitizer_starts_threads;

static void (*lsan_disable)(void), (*lsan_enable)(void);
static Allocator sanitized;
static LoadedModule loader, agent;

/* Each hook that calls the allocator, and does not just jump to it, keeps a frame pointer. */
static bool is_for_loader(const uintptr_t *frame)
{
    if (loaded_holds(&agent, frame[1]))
        frame = (const uintptr_t *)frame[0];
    return loaded_holds(&loader, frame[1]);
}

#define EXEMPTING(name, parameters, arguments) \
    static void *exempting_##name parameters   \
    {                                          \
        if (!is_for_loader(THIS_FRAME()))      \
            return sanitized.name arguments;   \
                                               \
        lsan_disable();                        \
        void *made = sanitized.name arguments; \
        lsan_enable();                         \
        return made;                           \
    }

EXEMPTING(malloc, (size_t size), (size))
EXEMPTING(calloc, (size_t count, size_t size), (count, size))
EXEMPTING(realloc, (void *block, size_t size), (block, size))

void sanitizer_prepare(void)
{
    Dl_info own;

    sanitizer_starts_threads =
        hooks_look_up(RTLD_DEFAULT, "__tsan_init") != hooks_look_up(RTLD_NEXT, "__tsan_init");
    lsan_enable = hooks_look_up(RTLD_NEXT, "__lsan_enable");
    if (!lsan_enable || !_r_debug.r_ldbase || !dladdr(sanitizer_prepare, &own))
        return;
    lsan_disable = hooks_look_up(RTLD_NEXT, "__lsan_disable");
    if (!lsan_disable)
        return;

    loader = loaded_library(_r_debug.r_ldbase);
    agent = loaded_library((uintptr_t)own.dli_fbase);
    sanitized = real_heap;
    real_heap.malloc = exempting_malloc;
    real_heap.calloc = exempting_calloc;
    real_heap.realloc = exempting_realloc;
}

void *sanitizer_malloc_exempt(size_t size)
{
    if (!lsan_disable)
        return real_heap.malloc(size);

    lsan_disable();
    void *block = sanitized.malloc(size);
    lsan_enable();
    return block;
}
