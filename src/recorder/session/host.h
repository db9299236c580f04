/* The process that a recording was started for. */
#ifndef PLUGPROF_RECORDER_SESSION_HOST_H
#define PLUGPROF_RECORDER_SESSION_HOST_H

#include <stdbool.h>
#include <sys/types.h>

typedef struct {
    pid_t pid;
    char *path;      /* the file that was launched, or NULL */
    bool attached;   /* it was running already, and is not our child */
    bool followed;   /* the sampler reports its forks, execs and mappings */
    int stop_signal; /* by which job control has stopped it, until we have followed suit */
    bool ended;
    int status;          /* from wait(), for a launched host that has ended */
    bool samples_itself; /* a process without an agent has no CPU data either */
} Host;

#endif
