#include "agent/check/watch.h"

#include <dlfcn.h>
#include <gnu/libc-version.h>

#include "agent/hooks/loaded.h"

bool watch_is_in_libc(const void *function)
{
    return loaded_map_at((uintptr_t)function) == loaded_map_at((uintptr_t)gnu_get_libc_version());
}

/* Before glibc 2.36, dlsym(RTLD_NEXT) finds a function's oldest version, and these have changed. */
void watch_prefer_current_versions(void)
{
    static const char *const versions[][2] = {
        { "pthread_create", "GLIBC_2.34" },
        { "timer_create", "GLIBC_2.34" },
        { "timer_delete", "GLIBC_2.34" },
#if ARCH_HAS_GLIBC_2_0
        { "fopen", "GLIBC_2.1" },
        { "fclose", "GLIBC_2.1" },
        { "popen", "GLIBC_2.1" },
        { "pclose", "GLIBC_2.1" },
        { "tmpfile", "GLIBC_2.1" },
        { "fopencookie", "GLIBC_2.2" },
#endif
    };

    for (const Hook *hook = hooks_begin; hook < hooks_end; hook++)
        for (size_t i = 0; i < sizeof versions / sizeof *versions; i++)
            if (strcmp(hook->name, versions[i][0]) == 0 && watch_is_in_libc(*hook->real))
                *hook->real = dlvsym(RTLD_NEXT, hook->name, versions[i][1]);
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
