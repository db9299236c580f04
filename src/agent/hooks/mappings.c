/* Memory mappings. Those of glibc's malloc and of the loader do not come here. */
#include "agent/hooks/mappings.h"

#include <stdarg.h>

#include "agent/core/thread.h"
#include "agent/hooks/allocators.h"
#include "agent/hooks/hooks.h"

/* Until the hooks are resolved, the calls go to the kernel: an allocator may map memory while it
 * serves the very dlsym() that would resolve them. */
static void *kernel_mmap64(void *wanted, size_t size, int protection, int flags, int fd,
                           int64_t offset)
{
    const int64_t unit = sizeof(long) < sizeof offset ? 4096 : 1;

    if (offset % unit) {
        errno = EINVAL;
        return MAP_FAILED;
    }
    return (void *)system_call_unchecked(
        &(SystemCall){ { ARCH_SYS_MMAP, (long)wanted, (long)size, protection, flags, fd,
                         (long)(offset / unit) } });
}

static void *kernel_mmap(void *wanted, size_t size, int protection, int flags, int fd, long offset)
{
    return kernel_mmap64(wanted, size, protection, flags, fd, (int64_t)(unsigned long)offset);
}

static int kernel_munmap(void *start, size_t size)
{
    return (int)system_call_unchecked(&(SystemCall){ { SYS_munmap, (long)start, (long)size } });
}

static void *kernel_mremap(void *old, size_t old_size, size_t size, int flags, ...)
{
    va_list rest;

    va_start(rest, flags);
    void *wanted = va_arg(rest, void *);
    va_end(rest);
    return (void *)system_call_unchecked(&(SystemCall){
        { SYS_mremap, (long)old, (long)old_size, (long)size, flags, (long)wanted } });
}

static int kernel_mprotect(void *start, size_t size, int protection)
{
    return (int)system_call_unchecked(
        &(SystemCall){ { SYS_mprotect, (long)start, (long)size, protection } });
}

#define FORWARD(name) (real_##name ?: kernel_##name)

/* The calls before the agent started, when the process had one thread. */
static struct {
    const void *start;
    size_t size;
    uint32_t kind, flags;
} early[32];
static unsigned early_count;

void mappings_send(uint32_t kind, const void *start, size_t size, uint32_t flags,
                   const uintptr_t *frame)
{
    /* Starting the agent here could allocate, and the caller may be an allocator. */
    Thread *thread = agent_link.is_prepared ? thread_enter() : NULL;

    if (!agent_link.is_prepared && early_count < sizeof early / sizeof *early)
        early[early_count++] = (__typeof__(*early)){ start, size, kind, flags };
    if (!thread)
        return;
    if (allocator_is_running())
        flags |= allocator_call.signature.kind == POOL_KIND_MALLOC ? MAPPING_FOR_MALLOC
                                                                   : MAPPING_FOR_POOL;
    if (!agent_link.wants_allocations || agent_link.session->paused)
        frame = NULL;
    channel_note(&thread->channel,
                 &(Note){ kind, { .mapping = { (uintptr_t)start, size, flags } } },
                 frame ? walk_stack(&thread->walker, &thread->channel, frame) : NO_STACK_SLOT);
    thread_leave();
}

void mappings_announce_early(void)
{
    /* An unmapping may be missing from a full list. */
    for (unsigned i = 0; i < early_count && early_count < sizeof early / sizeof *early; i++)
        mappings_send(early[i].kind, early[i].start, early[i].size, early[i].flags | MAPPING_EARLY,
                      early[i].kind == NOTE_UNMAPPED ? NULL : THIS_FRAME());
}

/* Returns whether the mapping needs a note. Wine keeps free address space to itself by mappings
 * that have no access. */
static bool follow_windows_mapping(uintptr_t start, size_t size, int protection, int flags,
                                   int64_t offset)
{
    const bool is_fixed = flags & MAP_FIXED;

    if (is_fixed)
        NOTIFY(windows_unmapped, start, size);
    if (is_fixed && !offset && (flags & (MAP_PRIVATE | MAP_ANONYMOUS)) == MAP_PRIVATE)
        NOTIFY(windows_file_mapped, start, size);
    return !ASK(windows_serves_caller, false) &&
           !(protection == PROT_NONE && flags & MAP_NORESERVE);
}

#define MAPPER(name, Offset)                                                                  \
    INTERPOSE(void *, name,                                                                   \
              (void *wanted, size_t size, int protection, int flags, int fd, Offset offset))  \
    {                                                                                         \
        if (UNLIKELY(agent_link.runs_windows) && flags & MAP_FIXED)                           \
            NOTIFY(windows_unmapping, (uintptr_t)wanted, size);                               \
                                                                                              \
        void *start = FORWARD(name)(wanted, size, protection, flags, fd, offset);             \
                                                                                              \
        if (start != MAP_FAILED &&                                                            \
            (LIKELY(!agent_link.runs_windows) ||                                              \
             follow_windows_mapping((uintptr_t)start, size, protection, flags, offset)))      \
            mappings_send((flags & MAP_FIXED) ? NOTE_MAPPED_FIXED : NOTE_MAPPED, start, size, \
                          (flags & MAP_ANONYMOUS ? MAPPING_ANONYMOUS : 0) |                   \
                              (flags & MAP_SHARED ? MAPPING_SHARED : 0) |                     \
                              (protection & PROT_EXEC ? MAPPING_EXECUTABLE : 0),              \
                          THIS_FRAME());                                                      \
        return start;                                                                         \
    }

MAPPER(mmap, long)
MAPPER(mmap64, int64_t)

INTERPOSE(int, munmap, (void *start, size_t size))
{
    if (UNLIKELY(self.signal_stack != NO_SIGNAL_STACK))
        NOTIFY(signal_stack_releasing, start, size);
    /* Stamp before the real call: afterwards another thread may already own the addresses. */
    if ((uintptr_t)start % PAGE_BYTES == 0)
        mappings_send(NOTE_UNMAPPED, start, size, 0, NULL);
    if (LIKELY(!agent_link.runs_windows))
        return FORWARD(munmap)(start, size);
    NOTIFY(windows_unmapping, (uintptr_t)start, size);

    const int result = FORWARD(munmap)(start, size);
    if (result == 0)
        NOTIFY(windows_unmapped, (uintptr_t)start, size);
    return result;
}

INTERPOSE(int, mprotect, (void *start, size_t size, int protection))
{
    if (LIKELY(!agent_link.runs_windows))
        return FORWARD(mprotect)(start, size, protection);

    const int result = FORWARD(mprotect)(start, size, protection);
    if (result == 0 && protection & PROT_EXEC)
        NOTIFY(windows_code_protected, (uintptr_t)start);
    return result;
}

INTERPOSE(void *, mremap, (void *old, size_t old_size, size_t size, int flags, ...))
{
    enum { DONT_UNMAP = 4 }; /* MREMAP_DONTUNMAP, which glibc 2.28 lacks */
    va_list rest;

    va_start(rest, flags);
    void *wanted = flags & (MREMAP_FIXED | DONT_UNMAP) ? va_arg(rest, void *) : NULL;
    va_end(rest);

    if ((uintptr_t)old % PAGE_BYTES)
        return FORWARD(mremap)(old, old_size, size, flags, wanted);
    mappings_send(NOTE_UNMAPPED, old, flags & DONT_UNMAP ? 0 : old_size, MAPPING_MOVED, NULL);

    void *start = FORWARD(mremap)(old, old_size, size, flags, wanted);
    if (start != MAP_FAILED)
        mappings_send(NOTE_MAPPED, start, size, MAPPING_MOVED, THIS_FRAME());
    else
        mappings_send(NOTE_MAPPED, old, old_size, MAPPING_MOVED, THIS_FRAME());
    return start;
}
