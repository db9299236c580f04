/* Descriptors and streams. The recorder checks each against /proc before it reports it, so a way
 * of closing that is not watched gives no false finding. */
#include "agent/check/descriptors.h"

#include <dirent.h>
#include <fcntl.h>
#include <linux/close_range.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/socket.h>

#include "agent/check/watch.h"

static bool is_watched(int fd)
{
    return fd >= 0 && agent_link.joined && !thread_is_inside() && watch_is_own_process();
}

static uint64_t inode_of(int fd)
{
    KEEP_ERRNO();

    return system_inode(fd);
}

/* A standard stream that is left open is no leak. */
static void announce(int fd, const char *text, const uintptr_t *frame)
{
    if (!is_watched(fd))
        return;
    if (fd <= STDERR_FILENO)
        WATCH_NOTE(frame, NOTE_REDIRECTED, .descriptor = { (uint64_t)fd, inode_of(fd) });
    else
        watch_send(&(Note){ NOTE_ACQUIRED,
                            { .resource = { RESOURCE_DESCRIPTOR, (uint64_t)fd, 0, inode_of(fd) } },
                            text },
                   frame);
}

/* A standard stream's inode tells whether what later has its number is the same again. */
static void closing(int fd, const uintptr_t *frame)
{
    if (is_watched(fd))
        WATCH_NOTE(frame, NOTE_RELEASED,
                   .resource = { RESOURCE_DESCRIPTOR, (uint64_t)fd, 0,
                                 fd <= STDERR_FILENO ? inode_of(fd) : 0 });
}

static void closing_range(unsigned first, unsigned last, unsigned flags, const uintptr_t *frame)
{
    if (!(flags & CLOSE_RANGE_CLOEXEC) && first <= last && is_watched(0))
        WATCH_NOTE(frame, NOTE_RANGE_CLOSED, .range = { first, (uint64_t)last - first + 1 });
}

void descriptors_note_failure(int fd, bool is_close, const uintptr_t *frame)
{
    if (errno == EBADF && is_watched(fd))
        WATCH_NOTE(frame, NOTE_BAD_DESCRIPTOR, .failure = { (uint64_t)fd, is_close });
}

static int descriptor_of(FILE *stream)
{
    KEEP_ERRNO();

    return stream ? fileno_unlocked(stream) : -1;
}

#define OPENER(name, parameters, arguments)  \
    INTERPOSE(int, name, parameters)         \
    {                                        \
        const int fd = REAL(name) arguments; \
                                             \
        announce(fd, NULL, THIS_FRAME());    \
        return fd;                           \
    }

#define PAIR_OPENER(name, parameters, arguments)   \
    INTERPOSE(int, name, parameters)               \
    {                                              \
        const int result = REAL(name) arguments;   \
                                                   \
        for (int i = 0; i < 2 && result == 0; i++) \
            announce(pair[i], NULL, THIS_FRAME()); \
        return result;                             \
    }

#define STREAM_OPENER(name, parameters, arguments)               \
    INTERPOSE(FILE *, name, parameters)                          \
    {                                                            \
        FILE *stream = REAL(name) arguments;                     \
                                                                 \
        announce(descriptor_of(stream), "stream", THIS_FRAME()); \
        return stream;                                           \
    }

/* Onto an open descriptor, it makes no new one. */
#define REDIRECTOR(name, parameters, arguments)                                              \
    INTERPOSE(int, name, parameters)                                                         \
    {                                                                                        \
        const bool was_open = is_watched(target) && inode_of(target);                        \
        const int fd = REAL(name) arguments;                                                 \
                                                                                             \
        if (!was_open)                                                                       \
            announce(fd, NULL, THIS_FRAME());                                                \
        else if (fd >= 0)                                                                    \
            WATCH_NOTE(NULL, NOTE_REDIRECTED, .descriptor = { (uint64_t)fd, inode_of(fd) }); \
        return fd;                                                                           \
    }

/* On both architectures, a variadic function's optional word can be passed on unseen. */
#define WITH_OPTIONAL(name, parameters, last, arguments, opens) \
    INTERPOSE(int, name, parameters)                            \
    {                                                           \
        va_list rest;                                           \
                                                                \
        va_start(rest, last);                                   \
        const long optional = va_arg(rest, long);               \
        va_end(rest);                                           \
                                                                \
        const int fd = REAL(name) arguments;                    \
        if (opens)                                              \
            announce(fd, NULL, THIS_FRAME());                   \
        return fd;                                              \
    }

#define OPEN(name, parameters, arguments) WITH_OPTIONAL(name, parameters, flags, arguments, true)
#define FCNTL(name, parameters, arguments)              \
    WITH_OPTIONAL(name, parameters, command, arguments, \
                  command == F_DUPFD || command == F_DUPFD_CLOEXEC)

#define REOPENER(name, parameters, arguments)                                                \
    INTERPOSE(FILE *, name, parameters)                                                      \
    {                                                                                        \
        FILE *stream = REAL(name) arguments;                                                 \
        const int fd = descriptor_of(stream);                                                \
                                                                                             \
        if (is_watched(fd))                                                                  \
            WATCH_NOTE(NULL, NOTE_REDIRECTED, .descriptor = { (uint64_t)fd, inode_of(fd) }); \
        return stream;                                                                       \
    }

#define HARM(text)
#define FUNCTIONS(...)
#define HOOKED(hook, name, parameters, arguments, ...) hook(name, parameters, arguments)
#include "wire/libc_functions.def"

INTERPOSE(int, signalfd, (int old, const void *mask, int flags))
{
    const int fd = REAL(signalfd)(old, mask, flags);

    if (old == -1)
        announce(fd, NULL, THIS_FRAME());
    return fd;
}

INTERPOSE(int, openpty, (int *master, int *slave, char *name, const void *modes, const void *size))
{
    const int result = REAL(openpty)(master, slave, name, modes, size);

    if (result == 0) {
        announce(*master, NULL, THIS_FRAME());
        announce(*slave, NULL, THIS_FRAME());
    }
    return result;
}

INTERPOSE(pid_t, forkpty, (int *master, char *name, const void *modes, const void *size))
{
    const pid_t child = REAL(forkpty)(master, name, modes, size);

    if (child > 0)
        announce(*master, NULL, THIS_FRAME());
    return child;
}

INTERPOSE(DIR *, opendir, (const char *path))
{
    DIR *folder = REAL(opendir)(path);

    if (folder)
        announce(dirfd(folder), "stream", THIS_FRAME());
    return folder;
}

#define CLOSER(name, parameters, argument, descriptor)            \
    INTERPOSE(int, name, parameters)                              \
    {                                                             \
        const int number = descriptor;                            \
                                                                  \
        closing(number, THIS_FRAME());                            \
                                                                  \
        const int result = REAL(name)(argument);                  \
        if (result < 0)                                           \
            descriptors_note_failure(number, true, THIS_FRAME()); \
        return result;                                            \
    }

/* A stream from fopencookie has no descriptor. */
static int release_stream(FILE *stream)
{
    const int fd = descriptor_of(stream);

    if (fd < 0)
        WATCH_NOTE(NULL, NOTE_RELEASED, .resource = { RESOURCE_COOKIE_STREAM, (uintptr_t)stream });
    return fd;
}

/* clang-format off */
CLOSER(close, (int fd), fd, fd)
CLOSER(fclose, (FILE *stream), stream, release_stream(stream))
CLOSER(pclose, (FILE *stream), stream, descriptor_of(stream))
CLOSER(closedir, (DIR *folder), folder, folder ? dirfd(folder) : -1)
/* clang-format on */

INTERPOSE(int, close_range, (unsigned first, unsigned last, int flags))
{
    closing_range(first, last, (unsigned)flags, THIS_FRAME());
    return REAL(close_range)(first, last, flags);
}

INTERPOSE(void, closefrom, (int first))
{
    closing_range(first > 0 ? (unsigned)first : 0, UINT32_MAX, 0, THIS_FRAME());
    REAL(closefrom)(first);
}

/* Before glibc 2.36 these two have no wrapper, and then no host refers to them. */
INTERPOSE(int, pidfd_open, (pid_t pid, unsigned flags))
{
    const int fd =
        (int)system_call_unchecked(&(SystemCall){ { SYS_pidfd_open, pid, (long)flags } });

    announce(fd, NULL, THIS_FRAME());
    return fd;
}

INTERPOSE(int, pidfd_getfd, (int process, int theirs, unsigned flags))
{
    const int fd = (int)system_call_unchecked(
        &(SystemCall){ { SYS_pidfd_getfd, process, theirs, (long)flags } });

    announce(fd, NULL, THIS_FRAME());
    return fd;
}

static void announce_received(struct msghdr *message, const uintptr_t *frame)
{
    for (struct cmsghdr *part = CMSG_FIRSTHDR(message); part; part = CMSG_NXTHDR(message, part)) {
        const bool has_descriptors =
            part->cmsg_level == SOL_SOCKET && part->cmsg_type == SCM_RIGHTS;
        int fd;

        for (size_t at = 0; has_descriptors && CMSG_LEN(at + sizeof fd) <= part->cmsg_len;
             at += sizeof fd) {
            memcpy(&fd, CMSG_DATA(part) + at, sizeof fd);
            announce(fd, NULL, frame);
        }
    }
}

INTERPOSE(ssize_t, recvmsg, (int fd, struct msghdr *message, int flags))
{
    const ssize_t size = REAL(recvmsg)(fd, message, flags);

    if (size >= 0)
        announce_received(message, THIS_FRAME());
    return size;
}

INTERPOSE(int, recvmmsg,
          (int fd, struct mmsghdr *messages, unsigned room, int flags, struct timespec *timeout))
{
    const int count = REAL(recvmmsg)(fd, messages, room, flags, timeout);

    for (int i = 0; i < count; i++)
        announce_received(&messages[i].msg_hdr, THIS_FRAME());
    return count;
}

static long watch_syscall(long number, long a, long b, long c, long d, long e, long f)
{
    if (number == SYS_close)
        closing((int)a, THIS_FRAME());
    else if (number == SYS_close_range)
        closing_range((unsigned)a, (unsigned)b, (unsigned)c, THIS_FRAME());

    const long result = system_call_unchecked(&(SystemCall){ { number, a, b, c, d, e, f } });
    if (number == SYS_close && result < 0)
        descriptors_note_failure((int)a, true, THIS_FRAME());
    else if (number != SYS_close && number != SYS_close_range)
        announce((int)result, NULL, THIS_FRAME());
    return result;
}

/* Those that plugins make through syscall(), mostly because glibc has or had no wrapper. */
LISTEN(SyscallStandIn *, syscall_stand_in, (long number))
{
    switch (number) {
    case SYS_close:
    case SYS_close_range:
#ifdef SYS_open
    case SYS_open:
#endif
    case SYS_openat:
    case SYS_openat2:
    case SYS_dup:
    case SYS_socket:
    case SYS_accept4:
    case SYS_eventfd2:
    case SYS_epoll_create1:
    case SYS_timerfd_create:
    case SYS_inotify_init1:
    case SYS_fanotify_init:
    case SYS_memfd_create:
    case SYS_memfd_secret:
    case SYS_pidfd_open:
    case SYS_pidfd_getfd:
    case SYS_perf_event_open:
    case SYS_userfaultfd:
    case SYS_io_uring_setup:
    case SYS_open_tree:
    case SYS_fsopen:
    case SYS_fsmount:
    case SYS_fspick:
        return watch_syscall;
    default:
        return NULL;
    }
}
