#include "agent/hooks/operators.h"

#include <dlfcn.h>
#include <link.h>
#include <malloc.h>
#include <stdlib.h>

#include "agent/hooks/loaded.h"
#include "agent/hooks/malloc.h"

#define SIZE ARCH_MANGLED_SIZE_T
#define ALIGNED "St11align_val_t"
#define NOTHROW "RKSt9nothrow_t"

static bool are_allocators; /* the host's operators belong to the library that has malloc */
static bool has_missed_reference;

static inline void ensure_resolved(void)
{
    if (UNLIKELY(agent_mode() == AGENT_UNDECIDED) && thread_enter())
        thread_leave();
}

/* The checks must know which family a call is of, so they have the usual operators do their work
 * here. NULL if the real one is to be called: it knows what to do when memory runs out. */
static inline void *checked_new(CallFamily family, size_t size, size_t alignment)
{
    if (LIKELY(!heap_is_checked) || !heap_families_are_known)
        return NULL;

    const OperatorCall interrupted = operator_call;
    operator_call = (OperatorCall){ family, size };
    atomic_signal_fence(memory_order_seq_cst);

    void *block = alignment > 1 ? memalign(alignment, size) : malloc(size);
    atomic_signal_fence(memory_order_seq_cst);
    operator_call = interrupted;
    return block;
}

/* An allocator's own operator must not get a checked block, whose size it would mistake. */
static inline bool checked_delete(CallFamily family, void *block)
{
    if (LIKELY(!heap_is_checked) || !(heap_families_are_known || are_allocators))
        return false;

    const OperatorCall interrupted = operator_call;
    operator_call = (OperatorCall){ family, (uintptr_t)block };
    atomic_signal_fence(memory_order_seq_cst);
    free(block);
    atomic_signal_fence(memory_order_seq_cst);
    operator_call = interrupted;
    return true;
}

/* The real call stays outside the agent's bracket, since it may throw. There is none where ours
 * stand in for libtcmalloc's, in a process with no C++ runtime. */
#define NEW(name, family, symbol, parameters, arguments, alignment)   \
    static void *(*real_##name)parameters;                            \
    EXPORT void *name parameters __asm__(symbol);                     \
    void *name parameters                                             \
    {                                                                 \
        ensure_resolved();                                            \
        void *block = checked_new(family, size, alignment);           \
        if (block)                                                    \
            return block;                                             \
        if (UNLIKELY(!real_##name))                                   \
            return memalign(alignment, size);                         \
        if (!are_allocators && UNLIKELY(!size || (alignment) > 1))    \
            malloc_expect(size, alignment);                           \
        if (!are_allocators || heap_skips_allocation(size))           \
            return real_##name arguments;                             \
        malloc_ignore(size);                                          \
        return record_new(real_##name arguments, size, THIS_FRAME()); \
    }                                                                 \
    HOOK(symbol, name, real_##name)

#define DELETE(name, family, symbol, parameters, arguments) \
    static void(*real_##name) parameters;                   \
    EXPORT void name parameters __asm__(symbol);            \
    void name parameters                                    \
    {                                                       \
        ensure_resolved();                                  \
        if (checked_delete(family, block))                  \
            return;                                         \
        if (UNLIKELY(!real_##name))                         \
            free(block);                                    \
        else if (!are_allocators || heap_skips_free(block)) \
            real_##name arguments;                          \
        else                                                \
            RECORD_FREE(block, real_##name arguments);      \
    }                                                       \
    HOOK(symbol, name, real_##name)

static inline __attribute__((always_inline)) void *record_new(void *block, size_t size,
                                                              const uintptr_t *frame)
{
    malloc_ignore(0);

    Thread *thread = thread_enter();
    if (thread) {
        heap_allocated(thread, block, size, frame, NO_STACK_SLOT);
        thread_leave();
    }
    return block;
}

/* clang-format off */
#define OPERATORS(family, new, new_symbol, delete, delete_symbol)                                  \
    NEW(new, family, new_symbol SIZE, (size_t size), (size), 1);                                   \
    NEW(new##_nothrow, family, new_symbol SIZE NOTHROW, (size_t size, void *tag), (size, tag), 1); \
    NEW(new##_aligned, family, new_symbol SIZE ALIGNED, (size_t size, size_t align),               \
        (size, align), align);                                                                     \
    NEW(new##_aligned_nothrow, family, new_symbol SIZE ALIGNED NOTHROW,                            \
        (size_t size, size_t align, void *tag), (size, align, tag), align);                        \
    DELETE(delete, family, delete_symbol, (void *block), (block));                                 \
    DELETE(delete##_sized, family, delete_symbol SIZE, (void *block, size_t size), (block, size)); \
    DELETE(delete##_nothrow, family, delete_symbol NOTHROW, (void *block, void *tag),              \
           (block, tag));                                                                          \
    DELETE(delete##_aligned, family, delete_symbol ALIGNED, (void *block, size_t align),           \
           (block, align));                                                                        \
    DELETE(delete##_sized_aligned, family, delete_symbol SIZE ALIGNED,                             \
           (void *block, size_t size, size_t align), (block, size, align));                        \
    DELETE(delete##_aligned_nothrow, family, delete_symbol ALIGNED NOTHROW,                        \
           (void *block, size_t align, void *tag), (block, align, tag))
/* clang-format on */

OPERATORS(CALLS_NEW, new_object, "_Znw", delete_object, "_ZdlPv");
OPERATORS(CALLS_NEW_ARRAY, new_array, "_Zna", delete_array, "_ZdaPv");

void operators_resolved(void)
{
    Dl_info operators, allocator;

    are_allocators = real_new_object && dladdr((void *)real_new_object, &operators) &&
                     dladdr((void *)real_heap.malloc, &allocator) &&
                     operators.dli_fbase == allocator.dli_fbase;
    if (hooks_look_up(RTLD_NEXT, "tc_new"))
        return; /* our libtcmalloc has no operators but these */
    for (const Hook *hook = hooks_begin; hook < hooks_end; hook++)
        if (hook_is_operator(hook) && !*hook->real)
            hook_withdraw(hook);
}

bool hook_is_operator(const Hook *hook)
{
    return hook->name[0] == '_' && hook->name[1] == 'Z';
}

static bool is_in_cxx_runtime(void *function)
{
    const struct link_map *library = loaded_map_at((uintptr_t)function);
    const char *name = library ? basename(library->l_name) : "";

    return strncmp(name, "libstdc++.", 10) == 0 || strncmp(name, "libc++", 6) == 0;
}

void operators_start_checks(void)
{
    bool are_usual = hooks_first_malloc == (void *)malloc || hooks_is_plt_entry(hooks_first_malloc);

    for (const Hook *hook = hooks_begin; hook < hooks_end; hook++) {
        if (!hook_is_operator(hook))
            continue;

        void *real = hook_next(hook);
        are_usual &= real ? hook_is_in_front(hook) && (are_allocators || is_in_cxx_runtime(real))
                          : !hooks_look_up(RTLD_DEFAULT, hook->name);
    }
    heap_families_are_known = are_usual && !has_missed_reference;
}

void operators_note_missed_reference(void)
{
    has_missed_reference = true;
    heap_families_are_known = false;
}

void operators_adopt_runtime(void *handle)
{
    if (!hooks_look_up(handle, hook_new_object.name))
        return;
    for (const Hook *hook = hooks_begin; hook < hooks_end; hook++) {
        void *own =
            hook_is_operator(hook) && !*hook->real ? hooks_look_up(handle, hook->name) : NULL;

        if (own && is_in_cxx_runtime(own))
            *hook->real = own;
    }
}

void operators_forget(uintptr_t start, uintptr_t end)
{
    for (const Hook *hook = hooks_begin; hook < hooks_end; hook++)
        if (hook_is_operator(hook) && (uintptr_t)*hook->real - start < end - start)
            *hook->real = NULL;
}
