/* Processes and threads. Both are counted references, since what they did outlives them. */
#ifndef PLUGPROF_RECORDER_MODEL_TASK_H
#define PLUGPROF_RECORDER_MODEL_TASK_H

#include <sys/types.h>

#include "recorder/model/stacks.h"
#include "recorder/model/unix_calls.h"
#include "recorder/os/clock.h"

typedef struct AddressSpace AddressSpace;
typedef struct ProcessHeap ProcessHeap;

/* The number that something has in the emitter's file `file`. Only the emitter looks inside. */
typedef struct {
    uint32_t file, number;
} Numbering;

/* One program in one process: an exec ends it and begins another. */
typedef struct {
    pid_t pid, parent_pid;
    char *command;
    Timestamp started;
    bool is_host;
    bool is_forked;  /* it runs its parent's program */
    bool is_service; /* a runtime started it for its own needs, and it is not recorded */
    bool has_loaded_plugin;
    bool nested_pids;      /* it sees other pids than we do */
    uint32_t key;          /* its agent's; 0 if none has joined */
    uint64_t shared_files; /* a bit for each file in which it may open channels */

    bool is_exiting; /* it said so itself, and waits for the recording to be finished */
    unsigned exit_status;
    bool skipped_exit; /* it ended without coming to the check at exit */

    bool stopped; /* it runs no more, and has given up the next three */
    AddressSpace *space;
    ProcessHeap *heap;   /* NULL until it allocates */
    GHashTable *threads; /* tid -> Thread, for those alive */

    GHashTable *just_ended;   /* tid -> Thread: word of a crash can come after that of the end */
    GArray *module_notes;     /* the agent's, until its next REQUEST_SYNC; or NULL */
    bool only_chosen_threads; /* are sampled */
    Numbering numbering;
} Process;

typedef struct {
    Process *process;
    pid_t tid;
    char name[16];
    bool ended, chosen;
    StackId root;          /* what its stacks stand on now: the markers of its open regions */
    StackId sample_root;   /* the same, as of its latest sample */
    GQueue root_changes;   /* since then */
    UnixCalls *unix_calls; /* NULL until its agent tells of one */
    /* How often it has allocated with no plugin on its stack, and where it last did. */
    uint64_t host_allocations;
    StackId latest_host_stack;
    Numbering numbering;
} Thread;

Process *process_new(pid_t pid, pid_t parent_pid, Timestamp started);
Process *process_ref(Process *process);
void process_unref(Process *process);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Process, process_unref)

/* The thread, which is added if it is new; it stays the process's. */
Thread *process_thread(Process *process, pid_t tid);
/* The same for a tid as the process itself sees it. */
Thread *process_thread_as_seen(Process *process, pid_t tid);
/* The same, but a thread that has just ended is not taken for a new one. */
Thread *process_recent_thread(Process *process, pid_t tid);
void process_end_thread(Process *process, pid_t tid);
/* Threads refer to their process, so it is not freed before this. */
void process_drop_threads(Process *process);

Thread *thread_ref(Thread *thread);
void thread_unref(Thread *thread);

/* Samples are read later than the agent's events, so the roots that they need are kept for them. */
void thread_set_root(Thread *thread, Timestamp time, StackId root);
/* `time` must not go back from one call to the next. */
StackId thread_root_at(Thread *thread, Timestamp time);

#endif
