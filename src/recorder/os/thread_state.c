#include "recorder/os/thread_state.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* Reads a line of decimal and hexadecimal numbers. Returns how many, or -1 with errno set. */
static int read_numbers(int file, uint64_t *numbers, int capacity)
{
    char line[256];
    const ssize_t size = pread(file, line, sizeof line - 1, 0);
    int count = 0;

    if (size < 0)
        return -1;
    line[size] = 0;
    for (char *next = line, *end; count < capacity; next = end) {
        const uint64_t number = strtoull(next, &end, 0);

        if (end == next)
            break;
        numbers[count++] = number;
    }
    return count;
}

static bool close_and_return(int file, bool result)
{
    const int cause = errno;

    close(file);
    errno = cause;
    return result;
}

int schedstat_open(pid_t tid)
{
    return procfs_open(tid, "schedstat", O_RDONLY);
}

bool schedstat_read(int file, Schedstat *stat)
{
    uint64_t numbers[3];

    if (read_numbers(file, numbers, 3) != 3)
        return false;
    *stat = (Schedstat){ numbers[0], numbers[1], numbers[2] };
    return true;
}

bool schedstat_of(pid_t tid, Schedstat *stat)
{
    const int file = schedstat_open(tid);

    return file >= 0 && close_and_return(file, schedstat_read(file, stat));
}

int task_stat_open(pid_t pid, pid_t tid)
{
    g_autofree char *name = tid ? g_strdup_printf("task/%d/stat", tid) : g_strdup("stat");

    return procfs_open(pid, name, O_RDONLY);
}

bool task_stat_read(int file, TaskStat *stat)
{
    enum { STATE = 3, MINOR_FAULTS = 10, MAJOR_FAULTS = 12 };
    char line[256] = "";
    const char *major =
        pread(file, line, sizeof line - 1, 0) > 0 ? procfs_stat_field(line, MAJOR_FAULTS) : NULL;

    if (major)
        *stat = (TaskStat){ *procfs_stat_field(line, STATE) == 'R',
                            strtoull(procfs_stat_field(line, MINOR_FAULTS), NULL, 10) +
                                strtoull(major, NULL, 10) };
    return major;
}

char task_state_of(pid_t tid)
{
    enum { STATE = 3 };
    g_autofree char *name = g_strdup_printf("task/%d/stat", tid);
    g_autofree char *stat = procfs_read(tid, name, NULL);
    const char *state = stat ? procfs_stat_field(stat, STATE) : NULL;

    return *(state ?: "X");
}

int blocked_state_open(pid_t tid)
{
    return procfs_open(tid, "syscall", O_RDONLY);
}

/* The line is "running", "-1 SP PC", or the call's number, its six arguments, SP and PC. */
bool blocked_state_read(int file, BlockedState *state)
{
    enum { WITHOUT_CALL = 3, WITH_CALL = 9 };
    uint64_t numbers[WITH_CALL];
    const int count = read_numbers(file, numbers, WITH_CALL);

    if (count < WITHOUT_CALL) {
        if (count >= 0)
            errno = EAGAIN;
        return false;
    }
    *state =
        (BlockedState){ (int64_t)numbers[0], .sp = numbers[count - 2], .pc = numbers[count - 1] };
    if (count == WITH_CALL)
        memcpy(state->arguments, numbers + 1, sizeof state->arguments);
    return true;
}

bool blocked_state_of(pid_t tid, BlockedState *state)
{
    const int file = blocked_state_open(tid);

    return file >= 0 && close_and_return(file, blocked_state_read(file, state));
}
