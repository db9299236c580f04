/* System calls made directly: libc's wrappers are cancellation points, or someone's hooks. */
#ifndef PLUGPROF_AGENT_OS_SYSTEM_H
#define PLUGPROF_AGENT_OS_SYSTEM_H

#include <errno.h>
#include <stddef.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#define EXPORT __attribute__((visibility("default")))
#define LIKELY(condition) __builtin_expect(!!(condition), 1)
#define UNLIKELY(condition) __builtin_expect(!!(condition), 0)
#define UNPREDICTABLE(condition) __builtin_expect_with_probability(!!(condition), 1, 0.5)

static inline void system_restore_errno(const int *saved)
{
    errno = *saved;
}

/* Puts errno back when the enclosing scope ends. */
#define KEEP_ERRNO() \
    const int saved_errno __attribute__((cleanup(system_restore_errno), unused)) = errno

/* Readable and writable; NULL on failure. */
static inline void *system_map(void *address, size_t size, int flags, int fd)
{
#ifdef SYS_mmap2
    const long number = SYS_mmap2;
#else
    const long number = SYS_mmap;
#endif
    void *memory = (void *)syscall(number, address, size, PROT_READ | PROT_WRITE, flags, fd, 0L);

    return memory == MAP_FAILED ? NULL : memory;
}

static inline void system_unmap(void *address, size_t size)
{
    syscall(SYS_munmap, address, size);
}

static inline void system_advise(void *address, size_t size, int advice)
{
    syscall(SYS_madvise, address, size, advice);
}

static inline void system_close(int fd)
{
    if (fd >= 0)
        syscall(SYS_close, fd);
}

#endif
