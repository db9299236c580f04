/* What a thread is doing and how long it has run, from /proc. Asking does not disturb the thread.
 * A caller that asks often can keep the file open and use the functions that take a descriptor. */
#ifndef PLUGPROF_RECORDER_OS_THREAD_STATE_H
#define PLUGPROF_RECORDER_OS_THREAD_STATE_H

#include "recorder/os/procfs.h"

/* /proc/TID/schedstat. Times are in nanoseconds. */
typedef struct {
    uint64_t cpu;        /* of a running thread, up to one scheduler tick old */
    uint64_t queued;     /* spent waiting for a CPU; counted once the wait is over */
    uint64_t timeslices; /* how often it was given a CPU */
} Schedstat;

/* A descriptor for schedstat_read(), or -1. */
int schedstat_open(pid_t tid);
bool schedstat_read(int file, Schedstat *stat);
bool schedstat_of(pid_t tid, Schedstat *stat);

/* From the stat file of a thread, or of a whole process. */
typedef struct {
    bool is_runnable; /* on a CPU, or waiting for one */
    uint64_t page_faults;
} TaskStat;

/* A descriptor for task_stat_read(), or -1. With a `tid` of 0 it counts all threads. */
int task_stat_open(pid_t pid, pid_t tid);
bool task_stat_read(int file, TaskStat *stat);

/* The letter for the thread's state, as in proc(5); 'X' if it is gone. */
char task_state_of(pid_t tid);

/* /proc/TID/syscall, of a thread that is not running. Has no padding, so memcmp() can compare. */
typedef struct {
    int64_t call; /* the system call's number, or -1 if it is in none */
    uint64_t arguments[6];
    uint64_t sp, pc;
} BlockedState;

/* A descriptor for blocked_state_read(), or -1. */
int blocked_state_open(pid_t tid);
/* Both return false with errno set: to EAGAIN if the thread is running or ready to run. */
bool blocked_state_read(int file, BlockedState *state);
bool blocked_state_of(pid_t tid, BlockedState *state);

#endif
