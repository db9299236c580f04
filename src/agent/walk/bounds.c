#include "agent/walk/bounds.h"

#include <pthread.h>
#include <sys/auxv.h>

enum { MAX_EXTENSION = 64 << 20 };

static pthread_t initial_thread;

void bounds_note_initial_thread(void)
{
    initial_thread = pthread_self();
}

void bounds_init(StackBounds *bounds)
{
    const pthread_t thread = pthread_self();
    /* glibc puts a thread's descriptor above its stack; the kernel, these bytes above the first. */
    const uintptr_t top = thread == initial_thread ? getauxval(AT_RANDOM) : thread;

    *bounds = (StackBounds){ .low = top, .top = top };
}

/* The kernel reads the new mask before it looks at the invalid first argument. */
static bool is_readable(uintptr_t page)
{
    KEEP_ERRNO();

    return page && syscall(SYS_rt_sigprocmask, -1, page, NULL, 8) < 0 && errno == EINVAL;
}

bool bounds_extend(StackBounds *bounds, uintptr_t sp)
{
    const uintptr_t first = sp / WIRE_PAGE * WIRE_PAGE;

    if (sp < bounds->floor || bounds->low - sp > MAX_EXTENSION)
        return false;
    for (uintptr_t page = first; page < bounds->low; page += WIRE_PAGE) {
        if (!is_readable(page)) {
            bounds->floor = page;
            return false;
        }
    }
    bounds->low = first;
    return true;
}

bool bounds_probe(uintptr_t address, uintptr_t known_page)
{
    const uintptr_t page = address / WIRE_PAGE * WIRE_PAGE;

    return address % sizeof(uintptr_t) == 0 && (page == known_page || is_readable(page));
}
