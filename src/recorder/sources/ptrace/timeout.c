#include "recorder/sources/ptrace/timeout.h"

#include <errno.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

#include "recorder/os/clock.h"
#include "recorder/os/procfs.h"
#include "recorder/sources/ptrace/transfer.h"

typedef enum { TIME_NONE, TIME_MILLISECONDS, TIME_SPEC, TIME_SPEC_64, TIME_OF_SOCKET } TimeForm;

static const struct {
    TimeForm form;
    uint8_t argument;
    int error;
} waits[CALL_NAME_COUNT + 1] = {
    [CALL_epoll_wait] = { TIME_MILLISECONDS, 3 },
    [CALL_epoll_pwait] = { TIME_MILLISECONDS, 3 },
    [CALL_epoll_pwait2] = { TIME_SPEC_64, 3 },
    [CALL_io_getevents] = { TIME_SPEC, 4 },
    [CALL_rt_sigtimedwait] = { TIME_SPEC, 2, EAGAIN },
    [CALL_rt_sigtimedwait_time64] = { TIME_SPEC_64, 2, EAGAIN },
    [CALL_semtimedop] = { TIME_SPEC_64, 3, EAGAIN },
    [CALL_ipc] = { TIME_SPEC, 5, EAGAIN },
    [CALL_accept] = { TIME_OF_SOCKET, 0, EAGAIN },
    [CALL_accept4] = { TIME_OF_SOCKET, 0, EAGAIN },
};

/* 0 for a time so long that it might overflow. */
static uint64_t length_of(uint64_t seconds, uint64_t nanoseconds)
{
    return seconds > UINT32_MAX ? 0 : seconds * SECOND + nanoseconds;
}

static uint64_t read_timespec(pid_t tid, uint64_t address, size_t field_size)
{
    uint64_t seconds = 0;
    uint32_t nanoseconds = 0;
    const struct iovec ours[] = { { &seconds, field_size }, { &nanoseconds, sizeof nanoseconds } };
    const struct iovec theirs = { (void *)address, field_size + sizeof nanoseconds };

    if (process_vm_readv(tid, ours, G_N_ELEMENTS(ours), &theirs, 1, 0) != (ssize_t)theirs.iov_len)
        return 0;
    return length_of(seconds, nanoseconds);
}

static uint64_t socket_timeout(pid_t tid, int fd, int option)
{
    const int process = (int)syscall(SYS_pidfd_open, (pid_t)procfs_status_number(tid, "Tgid"), 0);
    const int copy = process >= 0 ? (int)syscall(SYS_pidfd_getfd, process, fd, 0) : -1;
    struct timeval time = { 0 };

    if (copy >= 0) {
        getsockopt(copy, SOL_SOCKET, option, &time, &(socklen_t){ sizeof time });
        close(copy);
    }
    if (process >= 0)
        close(process);
    return length_of((uint64_t)time.tv_sec, (uint64_t)time.tv_usec * 1000);
}

static uint64_t length_of_wait(pid_t tid, const Arch *arch, TimeForm form, uint64_t argument)
{
    switch (form) {
    case TIME_MILLISECONDS:
        return (uint64_t)MAX((int32_t)argument, 0) * MILLISECOND;
    case TIME_SPEC:
        return read_timespec(tid, argument, arch->word_size);
    case TIME_SPEC_64:
        return read_timespec(tid, argument, sizeof(uint64_t));
    case TIME_OF_SOCKET:
        return socket_timeout(tid, (int)argument, SO_RCVTIMEO);
    default:
        return 0;
    }
}

CallTimeout call_timeout_of(pid_t tid, const Arch *arch, const StoppedCall *call)
{
    enum { IPC_SEMTIMEDOP = 4 };
    Transfer transfer;

    if (transfer_init(&transfer, tid, arch, call)) {
        const int option = transfer_receives(&transfer) ? SO_RCVTIMEO : SO_SNDTIMEO;
        const int fd = (int)transfer.arguments[0];

        return (CallTimeout){ transfer_is_on_socket(&transfer) ? socket_timeout(tid, fd, option)
                                                               : 0,
                              -EAGAIN };
    }

    const CallName name = transfer.name;
    const uint64_t argument = transfer.arguments[waits[name].argument];
    if (name == CALL_ipc && transfer.arguments[0] != IPC_SEMTIMEDOP)
        return (CallTimeout){ 0 };
    return (CallTimeout){ length_of_wait(tid, arch, waits[name].form, argument),
                          -waits[name].error };
}
