/* The kernel does not wait for a guarded page: its call fails with EFAULT, or comes back short. So
 * these hooks touch a buffer's bad pages first. That is reported like any access, and the call then
 * goes on as it would without guards. They also tell of a descriptor that has been closed. */
#include <stdio.h>
#include <sys/uio.h>

#include "agent/check/descriptors.h"
#include "agent/check/guard_arena.h"
#include "agent/check/watch.h"

static void touch_bad_pages(const char *buffer, size_t size, bool is_written)
{
    const GuardPlace place = guard_arena_place(buffer);
    const GuardSlot *slot = &guard_arena.table.slots[place.number];
    const char *first_page = guard_arena.start + place.start + page_floor(slot->offset);
    const char *guard = guard_page_of(place);

    for (const char *at = buffer; (size_t)(at - buffer) < size && at < guard + PAGE_BYTES;
         at += PAGE_BYTES - (uintptr_t)at % PAGE_BYTES) {
        const bool is_good = slot->state != GUARD_FREED && at >= first_page && at < guard;

        /* A good page is missing too, if the plugin has dropped it with madvise. */
        if (is_written && !is_good)
            *(volatile char *)at = 0;
        else
            (void)*(const volatile char *)at;
    }
}

static inline void check_buffer(const void *buffer, size_t size, bool is_written)
{
    if (UNLIKELY(guard_arena_holds(buffer)))
        touch_bad_pages(buffer, size, is_written);
}

static void check_vector(const struct iovec *vector, int count, bool is_written)
{
    KEEP_ERRNO();

    if (!guard_arena.bytes || count <= 0 || count > UIO_MAXIOV)
        return;
    check_buffer(vector, (size_t)count * sizeof *vector, false);
    if (!system_can_read(page_floor((uintptr_t)vector)) ||
        !system_can_read(page_floor((uintptr_t)(vector + count) - 1)))
        return;
    for (int i = 0; i < count; i++)
        check_buffer(vector[i].iov_base, vector[i].iov_len, is_written);
}

#define CHECKED(name, parameters, arguments, check) \
    INTERPOSE(ssize_t, name, parameters)            \
    {                                               \
        check;                                      \
        return REAL(name) arguments;                \
    }

#define ON_DESCRIPTOR(name, parameters, arguments, check)      \
    INTERPOSE(ssize_t, name, parameters)                       \
    {                                                          \
        check;                                                 \
                                                               \
        const ssize_t result = REAL(name) arguments;           \
        if (UNLIKELY(result < 0))                              \
            descriptors_note_failure(fd, false, THIS_FRAME()); \
        return result;                                         \
    }

#define TRANSFERS(reader, writer, parameters, arguments)                           \
    ON_DESCRIPTOR(reader, parameters, arguments, check_buffer(buffer, size, true)) \
    ON_DESCRIPTOR(writer, parameters, arguments, check_buffer(buffer, size, false))

/* clang-format off */
TRANSFERS(read, write, (int fd, void *buffer, size_t size), (fd, buffer, size))
TRANSFERS(pread, pwrite, (int fd, void *buffer, size_t size, long at), (fd, buffer, size, at))
TRANSFERS(pread64, pwrite64, (int fd, void *buffer, size_t size, int64_t at),
          (fd, buffer, size, at))
TRANSFERS(recv, send, (int fd, void *buffer, size_t size, int flags), (fd, buffer, size, flags))
TRANSFERS(recvfrom, sendto, (int fd, void *buffer, size_t size, int flags, void *peer, long length),
          (fd, buffer, size, flags, peer, length))
ON_DESCRIPTOR(readv, (int fd, const struct iovec *vector, int count), (fd, vector, count),
              check_vector(vector, count, true))
ON_DESCRIPTOR(writev, (int fd, const struct iovec *vector, int count), (fd, vector, count),
              check_vector(vector, count, false))
/* A large transfer goes past the stream's buffer. */
CHECKED(fread, (void *buffer, size_t size, size_t count, FILE *stream),
        (buffer, size, count, stream), check_buffer(buffer, size * count, true))
CHECKED(fwrite, (void *buffer, size_t size, size_t count, FILE *stream),
        (buffer, size, count, stream), check_buffer(buffer, size * count, false))
/* clang-format on */
