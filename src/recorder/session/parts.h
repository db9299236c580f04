/* The parts of a running recorder, for the files that connect them and for observers. The parts
 * themselves do not know this struct: each is given what it needs. */
#ifndef PLUGPROF_RECORDER_SESSION_PARTS_H
#define PLUGPROF_RECORDER_SESSION_PARTS_H

#include "recorder/accounting/cpu/accounting.h"
#include "recorder/model/options.h"
#include "recorder/processes/process_table.h"
#include "recorder/sources/agent/channels.h"
#include "recorder/sources/agent/control_socket.h"
#include "recorder/sources/sampler/sampler.h"

/* A feature that follows the run, such as the unload check. Any member may be NULL. Only `request`,
 * `visit`, `synchronised` and `tick` may drain. */
typedef struct {
    /* A note, request or message of a kind that the recorder itself does not know. The last two
     * return whether it was theirs; whoever takes a visit finishes it. */
    void (*note)(void *data, Thread *thread, const AgentNote *note);
    bool (*request)(void *data, const AgentRequest *request, uint64_t *answer);
    bool (*visit)(void *data, ControlRequest *visit);

    void (*loaded)(void *data, Process *process, const Load *load);
    /* An agent's thread waits, after a load or unload. All that came before has been applied, and
     * `gone` holds each Load that the host has unmapped; they are unloaded afterwards. */
    void (*synchronised)(void *data, Thread *thread, SyncCause cause, const GPtrArray *gone);
    void (*stopping)(void *data, Process *process, Ending ending);
    /* After each slice of the timeline. */
    void (*tick)(void *data, Timestamp now);
    void (*free)(void *data);
    void *data;
} Observer;

typedef struct {
    const RecorderOptions *options;
    Stacks *stacks;
    Catalog *catalog;
    Emitter *emitter;
    HeapAccounting *ledger;
    CpuAccounting *tally;
    ProcessTable *processes;
    Shared *shared;
    Channels *channels;
    Sampler *sampler;
    GArray *observers;
    GHashTable *inspected_modules;

    pid_t host;
    char *host_path; /* the file that was launched, or NULL */
    bool attached;
    bool host_ended;
    int host_status; /* from wait(), for a launched host that has ended */
} Parts;

#define FOR_EACH_OBSERVER(observer, parts, member)                                        \
    for (const Observer *observer = (const Observer *)(parts)->observers->data;           \
         observer < (const Observer *)(parts)->observers->data + (parts)->observers->len; \
         observer++)                                                                      \
        if (observer->member)

/* Applies everything that has happened up to now, and returns that time. */
Timestamp parts_drain(Parts *parts);

/* Stops the processes that have exited without our being told. */
void parts_sweep_processes(Parts *parts);

#endif
