/* Which memory a walk may read. Nothing here changes errno. */
#ifndef PLUGPROF_AGENT_WALK_BOUNDS_H
#define PLUGPROF_AGENT_WALK_BOUNDS_H

#include "agent/transport/channel.h"

/* The part of a thread's own stack that is known to be mapped. It stays so while the thread lives,
 * which no fiber's or signal stack promises. (Under a stack with no guard page, the two cannot be
 * told apart.) pthread_getattr_np() would tell the same, but it
 * allocates while holding a lock of the thread, and we may be inside that very allocation. */
typedef struct {
    uintptr_t low, top;
    uintptr_t floor;        /* a gap lies here: whatever is below is another stack */
    ChannelWriter *channel; /* to ask the recorder, where the host forbids the probe */
} StackBounds;

/* One walk's view: `size` bytes from `start` need no check, anything else is probed. */
typedef struct {
    uintptr_t start, size;
    uintptr_t probed_page;
} StackWindow;

/* The top of another stack that the thread may be on, as Wine's threads have; or 0. It only
 * tells where to look: every page up to it is still proved readable. */
extern __thread uintptr_t bounds_other_top
    __attribute__((tls_model("initial-exec"), visibility("hidden")));

/* On the process's first thread, once. Without it, that thread is known by its descriptor. */
void bounds_note_initial_thread(void);
void bounds_init(StackBounds *bounds, ChannelWriter *channel);
/* As bounds_window(), for that other stack. `other` starts out as zeros. */
StackWindow bounds_other_window(StackBounds *other, ChannelWriter *channel, uintptr_t sp);
bool bounds_extend(StackBounds *bounds, uintptr_t sp);

/* The window is empty if `sp` is not on the thread's own stack. */
static inline StackWindow bounds_window(StackBounds *bounds, uintptr_t sp)
{
    const bool own = sp < bounds->top && (LIKELY(sp >= bounds->low) || bounds_extend(bounds, sp));

    return (StackWindow){ sp, own ? bounds->top - sp : 0, UINTPTR_MAX };
}

/* Whether the word at `address` can be read with no probe. `top` is a word short of the mapping's
 * end, so the last word needs no care. */
static inline bool bounds_hold(const StackWindow *window, uintptr_t address)
{
    return address - window->start < window->size;
}

/* Whether an aligned word can be read. Takes a system call, unless it lies in `known_page`. */
bool bounds_probe(uintptr_t address, uintptr_t known_page);

/* An UnwindRead. */
static inline bool bounds_read(void *memory, UnwindWord address, UnwindWord *value)
{
    StackWindow *window = memory;

    if (UNLIKELY(!bounds_hold(window, address))) {
        if (!bounds_probe(address, window->probed_page))
            return false;
        window->probed_page = page_floor(address);
    }
    *value = *(const volatile UnwindWord *)address;
    return true;
}

#endif
