/* The processes of a run, from start to end, and their records. Not thread-safe. */
#ifndef PLUGPROF_RECORDER_PROCESS_ROSTER_H
#define PLUGPROF_RECORDER_PROCESS_ROSTER_H

#include "recorder/output/journal.h"
#include "recorder/process/address_space.h"

typedef struct Roster Roster;

typedef struct {
    void (*loaded)(void *data, Process *process, const Load *load);
    /* Its last events have been applied; its address space and heap are still there. */
    void (*stopping)(void *data, Process *process, Ending ending);
    void *data;
} RosterHandlers;

typedef struct {
    Stacks *stacks;
    Catalog *catalog;
    Journal *journal;
    const char *const *debug_dirs;
    bool remove_jit_files;
    pid_t host;
    const char *host_command; /* for a host that ends before /proc can be read; or NULL */
} RosterOptions;

Roster *roster_new(const RosterOptions *options, const RosterHandlers *handlers);
void roster_free(Roster *roster);

/* The process, running or just stopped; NULL if there is none. */
Process *roster_find(Roster *roster, pid_t pid);
/* The same, but an unknown one is added as /proc shows it. */
Process *roster_get(Roster *roster, pid_t pid, Timestamp time);
/* The Process of each that is running. */
GPtrArray *roster_running(Roster *roster);

Process *roster_forked(Roster *roster, pid_t pid, Process *parent, Timestamp time);
/* Ends the program that `pid` ran, and begins one with nothing mapped. */
Process *roster_executed(Roster *roster, pid_t pid, Timestamp time);

/* Gives the process a key, by which its agent's channels name it. */
uint32_t roster_give_key(Roster *roster, Process *process);
Process *roster_find_key(Roster *roster, uint32_t key);

typedef struct {
    Thread *thread;
    StackId stack;
    bool has_address;
    uint64_t address;
    const char *dump; /* or NULL */
} CrashSite;

/* Keeps a copy, for roster_end() to write beside the status. */
void roster_note_crash(Roster *roster, const CrashSite *crash);
/* First apply its last events. Its exit record waits a while for roster_end(). */
void roster_stop(Roster *roster, Process *process, Timestamp time);
/* Stops it if need be, writes its exit record and forgets it. */
void roster_end(Roster *roster, Process *process, Timestamp time, Ending ending, unsigned code);
/* Ends those that stopped before `time` and whose status has not come. */
void roster_end_stopped(Roster *roster, Timestamp time);

/* Tells a new file of what is loaded. */
void roster_restate(Roster *roster);

#endif
