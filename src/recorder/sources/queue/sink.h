/* The options of a sampler, and the callbacks through which it reports. */
#ifndef PLUGPROF_RECORDER_SOURCES_QUEUE_SINK_H
#define PLUGPROF_RECORDER_SOURCES_QUEUE_SINK_H

#include "recorder/model/sample.h"
#include "recorder/os/procfs.h"
#include "recording/blind_spot.h"

/* Pointers are valid during the call alone. Calls come in order of time. Any may be NULL. */
typedef struct {
    /* With no stack copy, the time could not be charged to a stack and shows as [unsampled]. */
    void (*sample)(void *data, TaskMoment at, const StackCopy *stack_copy, Weight weight);
    /* With the option `activity`: every kind but ACTIVITY_SAMPLE. Only a wait has a stack copy. */
    void (*activity)(void *data, TaskMoment at, ActivityKind kind, const StackCopy *stack_copy);
    /* Executable mappings only. A sampler that cannot tell what was mapped or unmapped passes NULL,
     * while the process still has the change in place. */
    void (*mapped)(void *data, TaskMoment at, const Mapping *mapping);
    /* A new thread, or a new process if `at.pid` differs from `parent.pid`. */
    void (*started)(void *data, TaskMoment at, TaskMoment parent);
    void (*executed)(void *data, TaskMoment at);
    void (*renamed)(void *data, TaskMoment at, const char *name);
    void (*thread_ended)(void *data, TaskMoment at);
    /* Where a fatal signal struck; comes before `reaped`. */
    void (*crashed)(void *data, TaskMoment at, const StackCopy *stack_copy, const Crash *crash);
    /* Each thread of a crashed process, where the sampler can see them. */
    void (*last_stack)(void *data, TaskMoment at, const StackCopy *stack_copy);
    /* Job control has stopped a child of ours, or a traced process. */
    void (*job_stopped)(void *data, TaskMoment at, int signal);
    /* The wait status of a process. Nothing more is told of that process afterwards. */
    void (*reaped)(void *data, TaskMoment at, int status);
    void (*blind_spot)(void *data, const BlindSpot *blind_spot);
    /* Asks for a sampler_drain() soon. The one call that may come from any thread at any time. */
    void (*wake)(void *data);
} SamplerSink;

typedef struct {
    pid_t pid;
    bool launched; /* our child, waiting to exec; otherwise a running process */
    SamplerKind kind;
    unsigned frequency; /* 0: no samples, but processes and crashes where that is allowed */
    bool wall;
    bool activity; /* tell of context switches and page faults; needs perf and a `frequency` */
    bool paused;
    bool rotates;           /* the run is written as a series of files */
    const char *crash_dump; /* or NULL */
    const GArray *children; /* the pid_t of running processes to watch as well; or NULL */
    /* Through which the host's agent passes its samples; NULL if the host has none. */
    struct Shared *shared;
    bool may_go_without; /* SAMPLER_AUTO does not fail where no sampler can work */
    bool keeps_faults;   /* no last handler may stand, so page faults are to place a crash */
} SamplerOptions;

#endif
