/* The processes of a run, from start to end, and their records. Not thread-safe. */
#ifndef PLUGPROF_RECORDER_PROCESSES_PROCESS_TABLE_H
#define PLUGPROF_RECORDER_PROCESSES_PROCESS_TABLE_H

#include "recorder/model/sample.h"
#include "recorder/modules/address_space.h"
#include "recorder/output/emitter.h"

typedef struct ProcessTable ProcessTable;

typedef struct {
    Thread *thread;
    StackId stack;
    bool has_address;
    uint64_t address;
    const char *dump; /* or NULL */
    /* The unloaded library that the fault touched or ran in, or NULL. */
    Module *unloaded;
    Timestamp unloaded_time;
    const char *unloaded_symbol; /* or NULL */
    int signal;
    CrashCause cause;
    const char *name;         /* as in Crash */
    RegisterValues registers; /* at the leaf of `stack` */
} CrashSite;

typedef struct {
    void (*loaded)(void *data, Process *process, const Load *load);
    /* Its last events have been applied; its address space and heap are still there. `crash` is
     * NULL unless one has been noted. */
    void (*stopping)(void *data, Process *process, Ending ending, const CrashSite *crash);
    void *data;
} ProcessTableHandlers;

typedef struct {
    Stacks *stacks;
    Catalog *catalog;
    Emitter *emitter;
    const char *const *debug_dirs;
    uint32_t jit_runtimes; /* the RuntimeSet that the host was launched with */
    pid_t host;
    const char *host_command; /* for a host that ends before /proc can be read; or NULL */
} ProcessTableOptions;

ProcessTable *process_table_new(const ProcessTableOptions *options,
                                const ProcessTableHandlers *handlers);
void process_table_free(ProcessTable *processes);

/* The process, running or just stopped; NULL if there is none. */
Process *process_table_find(ProcessTable *processes, pid_t pid);
/* The same, but an unknown one is added as /proc shows it. */
Process *process_table_get(ProcessTable *processes, pid_t pid, Timestamp time);
/* The Process of each that is running. */
GPtrArray *process_table_running(ProcessTable *processes);

Process *process_table_forked(ProcessTable *processes, pid_t pid, Process *parent, Timestamp time);
/* Ends the program that `pid` ran, and begins one with nothing mapped. */
Process *process_table_executed(ProcessTable *processes, pid_t pid, Timestamp time);

/* Gives the process a key, by which its agent's channels name it. */
uint32_t process_table_give_key(ProcessTable *processes, Process *process);
Process *process_table_find_key(ProcessTable *processes, uint32_t key);

/* Keeps a copy, for process_table_end() to write beside the status. */
void process_table_note_crash(ProcessTable *processes, const CrashSite *crash);
/* If it was that thread's: the process has survived. */
void process_table_withdraw_crash(ProcessTable *processes, const Thread *thread);
/* What has been noted of the process, or NULL. */
const CrashSite *process_table_crash(ProcessTable *processes, const Process *process);
/* The same for the latest fault of each signal that a handler of the host's may yet pass on. It has
 * no texts, and is no crash by itself. */
void process_table_note_handled_fault(ProcessTable *processes, const CrashSite *fault);
const CrashSite *process_table_handled_fault(ProcessTable *processes, const Process *process,
                                             int signal);
/* First apply its last events. Its exit record waits a while for process_table_end(). */
void process_table_stop(ProcessTable *processes, Process *process, Timestamp time);
/* Stops it if need be, writes its exit record and forgets it. */
void process_table_end(ProcessTable *processes, Process *process, Timestamp time, Ending ending,
                       unsigned code);
/* Ends those that stopped before `time` and whose status has not come. */
void process_table_end_stopped(ProcessTable *processes, Timestamp time);

/* Keeps the copies of libraries that are no longer loaded within a limit. Cheap if it holds. */
void process_table_trim_images(ProcessTable *processes);

/* Tells a new file of what is loaded. */
void process_table_restate(ProcessTable *processes);

#endif
