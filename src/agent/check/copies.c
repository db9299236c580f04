#include "agent/check/copies.h"

#include <string.h>

#include "agent/check/misuse.h"
#include "agent/check/patterns.h"
#include "agent/hooks/rebind.h"

static __attribute__((noinline)) void report(const char *block, BlockEntry entry, const char *first)
{
    Thread *thread = thread_enter();

    if (!thread)
        return;

    const HeapCall call = { thread, walk_stack(&thread->walker, &thread->channel, THIS_FRAME()) };
    /* What the write leaves behind is then no second finding. */
    if (misuse_report(&call, MISUSE_WRITING, block, entry, first))
        shadow_change_state(shadow_find((uintptr_t)block), &entry,
                            entry.state == BLOCK_LIVE ? BLOCK_DAMAGED : BLOCK_RETIRED);
    thread_leave();
}

/* The search for the block's start may take about as long as the write. A write that begins further
 * into its block is left to the pad. */
static void check_write(const char *start, size_t size)
{
    enum { LEAST_REACH = 256, MOST_REACH = 4096 };
    BlockEntry entry;
    const char *block = (const char *)shadow_block_below(
        (uintptr_t)start, size < MOST_REACH ? LEAST_REACH + size : MOST_REACH, &entry);

    if (!block || !size || (size_t)(start - block) >= pad_offset(entry) + pad_size(entry) ||
        !(placement_is_glibc || entry.is_plugins || entry.state == BLOCK_POISONED))
        return;

    const char *end = block + entry.size;
    if (entry.state == BLOCK_WAITING || entry.state == BLOCK_POISONED)
        report(block, entry, start);
    else if (UNLIKELY(start > end || size > (size_t)(end - start)) && entry.state == BLOCK_LIVE &&
             entry.size < SHADOW_MAX_SIZE)
        report(block, entry, start > end ? start : end);
}

#define COPIER(name, real, parameters, arguments, start, size) \
    static void *checked_##name parameters                     \
    {                                                          \
        check_write(start, size);                              \
        return real arguments;                                 \
    }

/* clang-format off */
/* The oldest version of memcpy allows an overlap, and a lazy reference may be to that. */
COPIER(memmove, memmove, (void *to, const void *from, size_t size), (to, from, size), to, size)
COPIER(memset, memset, (void *to, int byte, size_t size), (to, byte, size), to, size)
COPIER(strncpy, strncpy, (char *to, const char *from, size_t size), (to, from, size), to, size)
COPIER(strcpy, strcpy, (char *to, const char *from), (to, from), to, strlen(from) + 1)
COPIER(stpcpy, stpcpy, (char *to, const char *from), (to, from), to, strlen(from) + 1)
COPIER(strcat, strcat, (char *to, const char *from), (to, from), to + strlen(to), strlen(from) + 1)
/* clang-format on */

void copies_redirect(uintptr_t inside)
{
#define REDIRECT(name, ours)                     \
    {                                            \
#name, (void *)checked_##ours, &(void *) \
        {                                        \
            (void *)name                         \
        }                                        \
    }
    const Hook hooks[] = { REDIRECT(memcpy, memmove), REDIRECT(memmove, memmove),
                           REDIRECT(memset, memset),  REDIRECT(strncpy, strncpy),
                           REDIRECT(strcpy, strcpy),  REDIRECT(stpcpy, stpcpy),
                           REDIRECT(strcat, strcat) };
    LoadedModule module;

    if (loaded_module_at(inside, &module))
        rebind_calls(&module, hooks, sizeof hooks / sizeof *hooks);
}
