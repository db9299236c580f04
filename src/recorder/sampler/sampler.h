/* Watches a process tree from outside, through perf events or ptrace, and tells a sink what it saw.
 * It knows nothing of modules or stacks. All calls come from one thread, and the sink is called on
 * that thread, from sampler_drain() and sampler_finish() alone. */
#ifndef PLUGPROF_RECORDER_SAMPLER_SAMPLER_H
#define PLUGPROF_RECORDER_SAMPLER_SAMPLER_H

#include "recorder/clock.h"
#include "recorder/process/procfs.h"
#include "recording/record.h"

typedef struct Sampler Sampler;

typedef enum { SAMPLER_AUTO, SAMPLER_PERF, SAMPLER_PTRACE } SamplerKind;

typedef struct {
    pid_t pid, tid;
    Timestamp time;
} TaskMoment;

enum { SNAPSHOT_REGISTERS = 16 };

/* A thread's registers and the top of its stack. */
typedef struct {
    unsigned word_size;
    uint64_t pc;
    uint64_t registers[SNAPSHOT_REGISTERS]; /* by DWARF number for that word size; 0 if unknown */
    const uint8_t *stack;                   /* a copy, from sp upwards; may be short or empty */
    size_t stack_size;
    bool still; /* the thread has not run since, so its memory may be read past the copy */
    bool lacks_frame_pointer;          /* see frame_pointer.h */
    uint64_t *recovered_frame_pointer; /* with that: kept from one walk to the next */
} Snapshot;

typedef struct {
    unsigned samples;
    uint64_t cpu, wait; /* nanoseconds */
} Weight;

typedef struct {
    int signal;
    bool has_address;
    uint64_t address;
    const char *dump; /* the core file that was written, or NULL */
} Crash;

/* Pointers are valid during the call alone. Calls come in order of time. Any may be NULL. */
typedef struct {
    /* With no snapshot, the time could not be charged to a stack and shows as [unsampled]. */
    void (*sample)(void *data, TaskMoment at, const Snapshot *snapshot, Weight weight);
    /* Executable mappings only. A sampler that cannot tell what was mapped or unmapped passes NULL,
     * while the process still has the change in place. */
    void (*mapped)(void *data, TaskMoment at, const Mapping *mapping);
    /* A new thread, or a new process if `at.pid` differs from `parent.pid`. */
    void (*started)(void *data, TaskMoment at, TaskMoment parent);
    void (*executed)(void *data, TaskMoment at);
    void (*renamed)(void *data, TaskMoment at, const char *name);
    void (*thread_ended)(void *data, TaskMoment at);
    /* Where a fatal signal struck; comes before `reaped`. */
    void (*crashed)(void *data, TaskMoment at, const Snapshot *snapshot, const Crash *crash);
    /* Each thread of a crashed process, where the sampler can see them. */
    void (*last_stack)(void *data, TaskMoment at, const Snapshot *snapshot);
    /* The wait status of a process. Nothing more is told of that process afterwards. */
    void (*reaped)(void *data, TaskMoment at, int status);
    void (*blind_spot)(void *data, const BlindSpotRecord *blind_spot);
    /* Asks for a sampler_drain() soon. The one call that may come from any thread at any time. */
    void (*wake)(void *data);
} SamplerSink;

typedef struct {
    pid_t pid;
    bool launched; /* our child, waiting to exec; otherwise a running process */
    SamplerKind kind;
    unsigned frequency; /* 0: no samples, but processes and crashes where that is allowed */
    bool wall;
    bool paused;
    const char *crash_dump; /* or NULL */
} SamplerOptions;

/* Where nothing is allowed, SAMPLER_AUTO on a launched host still gives a sampler, one that only
 * reaps. `notice` is then, as after any fallback, one line for the user; otherwise NULL.
 *
 * With a launched host the sampler owns wait(): it reaps every child of this process. */
Sampler *sampler_start(const SamplerOptions *options, const SamplerSink *sink, void *data,
                       char **notice, GError **error);
/* Lets go of whatever is still running, and leaves it as it was. */
void sampler_free(Sampler *sampler);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Sampler, sampler_free)

/* "perf" or "ptrace"; "" if it takes no samples. */
const char *sampler_name(const Sampler *sampler);
/* Whether `mapped`, `started` and `executed` are told. */
bool sampler_follows_processes(const Sampler *sampler);

/* Tells the sink all that happened before `until`, which the caller has read from the clock. Cheap
 * when there is nothing to tell. Call it every 10 ms or so, and after `wake`. */
void sampler_drain(Sampler *sampler, Timestamp until);
/* Tells the sink the rest, the time not yet accounted for included. */
void sampler_finish(Sampler *sampler);

/* While paused it takes no samples and counts no time, but tells everything else. */
void sampler_set_paused(Sampler *sampler, bool paused);
/* For a launched host: false once it and every other child of ours has been told as reaped. */
bool sampler_has_children(const Sampler *sampler);

#endif
