#include "agent/check/watch.h"

#include <dlfcn.h>
#include <gnu/libc-version.h>

#include "agent/hooks/loaded.h"

bool watch_is_in_libc(const void *function)
{
    return loaded_map_at((uintptr_t)function) == loaded_map_at((uintptr_t)gnu_get_libc_version());
}

bool watch_is_own_process(void)
{
    return !wiped_on_fork.pid || system_pid() == wiped_on_fork.pid;
}

void watch_send(const Note *note, const uintptr_t *frame)
{
    /* Starting the agent here could allocate, and the caller may be an allocator. */
    Thread *thread = agent_link.joined ? thread_enter() : NULL;

    if (!thread)
        return;
    channel_note(&thread->channel, note,
                 frame ? walk_stack(&thread->walker, &thread->channel, frame) : NO_STACK_SLOT);
    thread_leave();
}

uintptr_t watch_serial(void)
{
    static _Atomic uintptr_t latest;

    return ++latest;
}
