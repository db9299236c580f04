/* The interface of a check, what all checks know of one process, and the helpers that they share.
 *
 * A finding stays here for as long as it can be withdrawn: a block or descriptor that the host
 * releases later was handed over, not lost. The recording gets only what stands in the end. */
#ifndef PLUGPROF_RECORDER_FEATURES_UNLOAD_PROCESS_CHECK_H
#define PLUGPROF_RECORDER_FEATURES_UNLOAD_PROCESS_CHECK_H

#include "recorder/features/unload/checker.h"
#include "recorder/output/findings.h"
#include "wire/check.h"

/* One load of a plugin, or of a library that a plugin brought in, from dlopen to its unload. */
typedef struct {
    Load load;
    uint32_t number; /* of the plugin's load */
    bool inherited;  /* through a fork */
    GData *states;   /* what checks keep for this load, each under its name */
} LoadInstance;

typedef struct {
    const CheckContext *context;
    GData **run_states; /* what checks keep for all processes, each under its name */
    Process *process;
    GPtrArray *instances;    /* LoadInstance */
    GPtrArray *leaving;      /* the same, of an unload that is not finished */
    GHashTable *load_counts; /* a plugin's path -> its loads so far, of all versions */
    GStringChunk *text;
    GArray *owned;             /* see check_own() */
    GHashTable *forked_blocks; /* see forks.h; or NULL */
    bool has_forked;
    bool knows_inheritance; /* it was forked, and has what its parent had then */
    uint32_t unloads;
    enum { ALLOCATOR_UNKNOWN, ALLOCATOR_GLIBC, ALLOCATOR_FOREIGN } allocator;
    bool has_exited;         /* it has come to its verdict at exit */
    bool crash_is_explained; /* a check has made a finding of it, so `crashes` makes none */
    const char *crash_note;  /* for that finding: a sentence on a possible cause; or NULL */
    /* The thread that last asked. /proc shows little of a main thread that has left. */
    pid_t waiting;

    /* Each check's state, under its name. */
#define CHECK(name, State) State *name; // NOLINT(bugprone-macro-parentheses)
#include "recorder/features/unload/checks.def"
} ProcessCheck;

/* The libraries that one dlclose unloaded, or at exit all that are left. */
typedef struct {
    ProcessCheck *check;
    GPtrArray *instances;
    bool at_exit;
    Timestamp time;
    GHashTable *origins; /* see origin.h */
} Unload;

typedef enum {
    EXIT_CALLED,   /* no exit handler has run yet */
    EXIT_FINISHED, /* the last destructor has returned */
} ExitStage;

/* One check, named by a row of checks.def. Any member may be NULL. */
typedef struct {
    /* Sets its state, and gives all that it allocates to check_own(). */
    void (*start)(ProcessCheck *check);
    /* Copies what the child of a fork keeps. Either side may be a stand-in with no process. */
    void (*inherit)(ProcessCheck *child, const ProcessCheck *parent);

    /* By the kinds in messages.def. Several checks may take a note, and one answers a request. */
    void (*note[MESSAGE_KIND_COUNT])(ProcessCheck *check, Thread *thread, const AgentNote *note);
    uint64_t (*request[MESSAGE_KIND_COUNT])(ProcessCheck *check, const AgentRequest *request);
    /* Each allocation and free under a plugin. `change` is negative for a free. */
    void (*heap_changed)(ProcessCheck *check, const Thread *thread, StackId stack, Amount change);
    void (*marked_block_freed)(ProcessCheck *check, const Block *block);
    /* It sets the reply's `code` to 0 if it takes the request. */
    void (*control_request[MESSAGE_KIND_COUNT])(ProcessCheck *check, ControlRequest *request);
    /* As the Observer's `poll`. It sets `has_waiter` to be called again. */
    void (*poll)(ProcessCheck *check, bool *has_waiter);

    /* For every library, the host's too. */
    void (*loaded)(ProcessCheck *check, const Load *load);
    void (*unmapped)(ProcessCheck *check, const Load *load);
    /* As the Observer's `linked`. A thread of the process waits. */
    void (*linked)(ProcessCheck *check, const GPtrArray *loads);
    /* In these three a thread of the process waits, so its memory may be searched. */
    void (*unloaded)(const Unload *unload);
    void (*exiting)(ProcessCheck *check, ExitStage stage);
    void (*claim)(
        const Unload *unload); /* what is left, after `unloaded` and EXIT_FINISHED alike */

    /* The last three, in this order. The process's heap and address space are still known, and
     * the findings that nothing has withdrawn are due. */
    void (*crashed)(ProcessCheck *check, const CrashSite *crash);
    void (*stopping)(ProcessCheck *check, Ending ending);
    void (*stopped)(ProcessCheck *check); /* after every check's `stopping` */
} CheckHandlers;

#define CHECK(name, State) extern const CheckHandlers name##_check;
#include "recorder/features/unload/checks.def"

/* Ends in NULL. */
extern const CheckHandlers *const all_checks[];

/* Calls `handler` of each check in `list` that has one. */
#define TELL_CHECKS(list, handler, ...)                            \
    for (const CheckHandlers *const *each = (list); *each; each++) \
        if ((*each)->handler)                                      \
    (*each)->handler(__VA_ARGS__)

/* Sets the pointer `value` to each value of a hash table. */
#define FOR_EACH_VALUE(value, table)                                                         \
    for (GHashTableIter values, *cursor = (g_hash_table_iter_init(&values, table), &values); \
         g_hash_table_iter_next(cursor, NULL, (void **)&(value));)

/* Starts every check. `process` is NULL for the stand-in of a forked child. */
ProcessCheck *process_check_new(const CheckContext *context, GData **run_states, Process *process);
void process_check_free(void *check);
void load_instance_free(void *instance);

/* Returns `data`, which is freed with the ProcessCheck. So are the next three. */
void *check_own(ProcessCheck *check, void *data, GDestroyNotify destroy);
void *check_new_state(ProcessCheck *check, size_t size);                     /* zeroed */
GHashTable *check_new_table(ProcessCheck *check, GDestroyNotify free_value); /* of direct keys */
GArray *check_new_array(ProcessCheck *check, guint element_size);

/* Each search gives NULL where there is none. */
LoadInstance *check_instance_at(const ProcessCheck *check, uint64_t address);
LoadInstance *instances_find_address(const GPtrArray *instances, uint64_t address);
LoadInstance *instances_find_module(const GPtrArray *instances, const Module *module);
const Block *check_block_at(const ProcessCheck *check, uint64_t start);
Blame instance_blame(const LoadInstance *instance, Timestamp time);
/* For the plugin's latest load. */
Blame check_blame(const ProcessCheck *check, Module *plugin, Timestamp time);

/* Text that lives as long as the ProcessCheck. */
const char *check_text(ProcessCheck *check, const char *format, ...) G_GNUC_PRINTF(2, 3);
/* The function or variable at an address of the module's file, or else module+0xoffset. */
const char *check_symbol_name(ProcessCheck *check, const Module *module, uint64_t address);
/* The same for an address in the process. */
const char *check_name_in(ProcessCheck *check, const Load *load, uint64_t address);
const char *check_signal_name(ProcessCheck *check, int signal);
bool check_has_symbol(const Module *module, uint64_t address);
unsigned check_word_size(const ProcessCheck *check);

void check_write_finding(ProcessCheck *check, const PendingFinding *finding);

#endif
