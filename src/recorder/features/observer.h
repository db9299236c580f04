/* The slot by which a feature, such as the unload check, follows a recording. */
#ifndef PLUGPROF_RECORDER_FEATURES_OBSERVER_H
#define PLUGPROF_RECORDER_FEATURES_OBSERVER_H

#include "recorder/model/sample.h"
#include "recorder/modules/address_space.h"
#include "recorder/output/emitter.h"
#include "recorder/processes/process_table.h"
#include "recorder/sources/agent/channels.h"
#include "recorder/sources/agent/control_socket.h"

typedef struct {
    ActivityKind kind;
    Timestamp time;
    StackId stack; /* of a sample or a wait */
    uint64_t cpu;  /* that a sample stands for */
} Activity;

/* Any member may be NULL. All earlier events have been applied before a request or a
 * synchronisation is passed on, so a handler need not read any, and the process that it is given is
 * running. */
typedef struct {
    /* A note or request of a kind that the recorder itself does not know. The request handlers
     * return whether it was theirs. */
    void (*note)(void *data, Thread *thread, const AgentNote *note);
    bool (*request)(void *data, const AgentRequest *request, uint64_t *answer);
    /* A request from the control socket; the handler that takes it must finish it. `sender` is NULL
     * if that process is not being recorded. */
    bool (*control_request)(void *data, Process *sender, ControlRequest *request);

    void (*loaded)(void *data, Process *process, const Load *load);
    /* The agent of a forked child has joined. `serial` is that of its parent's ForkNote, or 0. */
    void (*forked)(void *data, Process *child, uint32_t parent_key, uint32_t serial);
    /* An agent's thread waits, after a load or unload. `gone` holds each Load that the host has
     * unmapped; they are removed from the address space afterwards. */
    void (*synchronised)(void *data, Thread *thread, SyncCause cause, const GPtrArray *gone);
    /* After that, if there are any: each Load that is new to the agent. The loader has relocated
     * them, and unless one has no _init, none of their constructors has run. */
    void (*linked)(void *data, Thread *thread, const GPtrArray *loads);
    /* Samples, and with --calls the other kinds. `thread` is NULL for ACTIVITY_LOST. */
    void (*activity)(void *data, Thread *thread, const Activity *activity);
    /* A region of the C API has ended. */
    void (*region)(void *data, Thread *thread, FrameId marker, Timestamp start, Timestamp end);
    /* Just before `stopping`, if the crash was reported by then, as a launched host's always is. */
    void (*crashed)(void *data, const CrashSite *crash);
    /* The process has ended or called exec. Its address space and heap are still there. */
    void (*stopping)(void *data, Process *process, Ending ending);
    /* Whenever the recorder wakes, for threads that wait without having asked. If it returns true,
     * it is called again once all earlier events have been applied. */
    bool (*poll)(void *data);
    /* After each slice of the timeline, which is every 100 ms. */
    void (*tick)(void *data, Timestamp now);
    /* Every process has stopped, and the file is about to be ended. */
    void (*finishing)(void *data);
    void (*free)(void *data);
    void *data;
} Observer;

/* Visits each element of the GArray `observers` that has `member`. */
#define FOR_EACH_OBSERVER(observer, observers, member)                                  \
    for (const Observer *observer = (const Observer *)(observers)->data;                \
         observer < (const Observer *)(observers)->data + (observers)->len; observer++) \
        if (observer->member)

#endif
