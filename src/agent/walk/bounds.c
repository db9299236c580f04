#include "agent/walk/bounds.h"

#include <pthread.h>
#include <sys/auxv.h>

enum { MAX_EXTENSION = 64 << 20 };

static pthread_t initial_thread;
__thread uintptr_t bounds_other_top;

void bounds_note_initial_thread(void)
{
    initial_thread = pthread_self();
}

void bounds_init(StackBounds *bounds, ChannelWriter *channel)
{
    const pthread_t thread = pthread_self();
    /* glibc puts a thread's descriptor above its stack; the kernel, these bytes above the first. */
    const bool is_initial = initial_thread ? thread == initial_thread : thread < (uintptr_t)&thread;
    const uintptr_t top = is_initial ? getauxval(AT_RANDOM) : thread;

    *bounds = (StackBounds){ .low = top, .top = top, .channel = channel };
}

/* The first page from `start` up to `end` that cannot be read, or 0. */
static uintptr_t find_gap(const StackBounds *bounds, uintptr_t start, uintptr_t end)
{
    uint64_t is_readable = false;

    if (!system_permits(SYS_rt_sigprocmask, -1)) {
        channel_ask(bounds->channel, &(Request){ REQUEST_READABLE, { start, end } }, &is_readable);
        return is_readable ? 0 : start;
    }
    for (uintptr_t page = start; page < end; page += PAGE_BYTES)
        if (!system_can_read(page))
            return page;
    return 0;
}

bool bounds_extend(StackBounds *bounds, uintptr_t sp)
{
    const uintptr_t first = page_floor(sp);

    if (sp < bounds->floor || bounds->low - sp > MAX_EXTENSION)
        return false;

    const uintptr_t gap = find_gap(bounds, first, bounds->low);
    if (gap)
        bounds->floor = gap + PAGE_BYTES;
    else
        bounds->low = first;
    return !gap;
}

StackWindow bounds_other_window(StackBounds *other, ChannelWriter *channel, uintptr_t sp)
{
    if (other->top != bounds_other_top || other->channel != channel)
        *other = (StackBounds){ bounds_other_top, bounds_other_top, .channel = channel };
    return bounds_window(other, sp);
}

bool bounds_probe(uintptr_t address, uintptr_t known_page)
{
    const uintptr_t page = page_floor(address);

    return address % sizeof(uintptr_t) == 0 && (page == known_page || system_can_read(page));
}
