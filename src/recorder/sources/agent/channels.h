/* The channels of all threads of all processes: their events in one order, and their requests. Not
 * thread-safe. */
#ifndef PLUGPROF_RECORDER_SOURCES_AGENT_CHANNELS_H
#define PLUGPROF_RECORDER_SOURCES_AGENT_CHANNELS_H

#include "recorder/sources/agent/shared.h"
#include "recorder/sources/agent/stream.h"

typedef struct Channels Channels;

typedef struct {
    uint32_t kind;
    uint64_t values[REQUEST_VALUES];
    Thread *thread;   /* NULL if the asker's process has no key yet */
    RuleHints *hints; /* to fill in; shared memory */
    unsigned file;    /* the number of the shared file that it came through */
} AgentRequest;

/* Both get the context's `data`. */
typedef struct {
    /* The running process that has this key, or NULL. */
    Process *(*find_process)(void *data, uint32_t key);
    /* The asker waits meanwhile. It may drain. The answer to REQUEST_FORKED is the asker's key. */
    uint64_t (*answer)(void *data, const AgentRequest *request);
} ChannelHandlers;

Channels *channels_new(Shared *shared, const StreamContext *context,
                       const ChannelHandlers *handlers);
void channels_free(Channels *channels);

/* Applies every event from before this call. */
void channels_drain(Channels *channels, Timestamp now);
/* Answers the requests that are waiting. */
void channels_serve(Channels *channels);
/* Frees the channels of threads that have ended. `ask_kernel`: no one else tells us of those. */
void channels_sweep(Channels *channels, bool ask_kernel);

/* Has the process's threads send their stacks anew. */
void channels_renew_stacks(Channels *channels, const Process *process);

/* Since the last call: events that agents could not send, and stretches that made no sense. */
void channels_take_losses(Channels *channels, uint64_t *dropped, uint64_t *rejected);

#endif
