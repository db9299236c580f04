/* What the unload check knows of one process, and the helpers that its modules share.
 *
 * A finding stays here for as long as it can be withdrawn: a block or descriptor that the host
 * releases later was handed over, not lost. The recording gets only what stands in the end. */
#ifndef PLUGPROF_RECORDER_FEATURES_UNLOAD_PROCESS_CHECK_H
#define PLUGPROF_RECORDER_FEATURES_UNLOAD_PROCESS_CHECK_H

#include "recorder/features/unload/checker.h"
#include "wire/check.h"

/* The plugin and load that are blamed for a finding. */
typedef struct {
    Module *plugin;
    uint32_t load;  /* which of its loads, from 1 */
    uint32_t flags; /* FindingFlag */
    Timestamp time;
} Blame;

typedef struct {
    FindingKind kind;
    Blame blame;
    StackId stack, other_stack;
    int64_t count, bytes;
    const char *subject, *detail; /* or NULL */
} PendingFinding;

/* One load of a plugin, or of a library that a plugin brought in, from dlopen to its unload. */
typedef struct {
    Load load;
    uint32_t number;    /* of the plugin's load */
    bool inherited;     /* through a fork */
    PendingFinding pin; /* why dlclose last failed to unload it; its kind is 0 if it never did */
    GHashTable *statics;
    unsigned open_tail_calls; /* that the agent has yet to turn into calls */
    unsigned statics_built, statics_destroyed;
} LoadInstance;

typedef struct Dangling Dangling;
typedef struct Growth Growth;
typedef struct Handles Handles;
typedef struct HiddenPointers HiddenPointers;
typedef struct Leftovers Leftovers;
typedef struct Resources Resources;
typedef struct Statics Statics;
typedef struct ThreadKeys ThreadKeys;

typedef struct {
    const CheckContext *context;
    Process *process;
    GPtrArray *instances;    /* LoadInstance */
    GHashTable *load_counts; /* a plugin's path -> its loads so far, of all versions */
    GStringChunk *text;
    Leftovers *leftovers;
    Dangling *dangling;
    HiddenPointers *hidden_pointers;
    Growth *growth;
    Handles *handles;
    Resources *resources;
    GHashTable *descriptors;   /* number -> inode, as last compared; or NULL */
    GHashTable *forked_blocks; /* see forks.h; or NULL */
    bool has_forked;
    bool knows_inheritance; /* it was forked, and has what its parent had then */
    Statics *statics;
    ThreadKeys *thread_keys;
    GHashTable *thread_stacks;      /* pthread_t -> ThreadStack */
    GHashTable *thread_destructors; /* Thread -> Module -> the StackId that registered one */
    uint32_t unloads;
    enum { ALLOCATOR_UNKNOWN, ALLOCATOR_GLIBC, ALLOCATOR_FOREIGN } allocator;
    bool has_exited; /* it has come to its verdict at exit */
    /* The thread that last asked. /proc shows little of a main thread that has left. */
    pid_t waiting;
} ProcessCheck;

/* The libraries that one dlclose unloaded, or at exit all that are left. */
typedef struct {
    ProcessCheck *check;
    GPtrArray *instances;
    bool at_exit;
    Timestamp time;
    GHashTable *origins; /* see origin.h */
} Unload;

/* Each search gives NULL where there is none. */
LoadInstance *check_instance_at(const ProcessCheck *check, uint64_t address);
LoadInstance *instances_find_address(const GPtrArray *instances, uint64_t address);
LoadInstance *instances_find_module(const GPtrArray *instances, const Module *module);
Blame instance_blame(const LoadInstance *instance, Timestamp time);
/* For the plugin's latest load. */
Blame check_blame(const ProcessCheck *check, Module *plugin, Timestamp time);

/* Text that lives as long as the ProcessCheck. */
const char *check_text(ProcessCheck *check, const char *format, ...) G_GNUC_PRINTF(2, 3);
/* The function or variable at an address of the module's file, or else module+0xoffset. */
const char *check_symbol_name(ProcessCheck *check, const Module *module, uint64_t address);
bool check_has_symbol(const Module *module, uint64_t address);
/* Notes the thread that is asking. Its tid comes from memory that the host can write. */
void check_set_waiting(ProcessCheck *check, const Thread *thread);
unsigned check_word_size(const ProcessCheck *check);

void check_write_finding(ProcessCheck *check, const PendingFinding *finding);
/* Makes the verdict incomplete. */
void check_blind_spot(ProcessCheck *check, const char *kind, uint64_t count, const char *format,
                      ...) G_GNUC_PRINTF(4, 5);

#endif
