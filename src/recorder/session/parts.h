/* The parts of a recorder, and how they are wired together. For recorder.c alone. */
#ifndef PLUGPROF_RECORDER_SESSION_PARTS_H
#define PLUGPROF_RECORDER_SESSION_PARTS_H

#include "recorder/session/agent_service.h"
#include "recorder/session/attachment.h"
#include "recorder/session/recorder.h"
#include "recorder/session/sampling.h"
#include "recorder/session/timeline.h"
#include "recorder/session/watchdog.h"
#include "recorder/sources/sampler/sampler.h"

/* Each part is given only what it needs. */
struct Recorder {
    const RecorderOptions *options;
    Purpose purpose;
    Timestamp started;
    char *command;
    Host host;
    Attachment attachment;
    bool finishing;
    Watchdog *watchdog; /* with a timeout */

    Stacks *stacks;
    Catalog *catalog;
    Emitter *emitter;
    CpuAccounting *cpu;
    HeapAccounting *heap;
    BlindSpots blind_spots;
    ControlSocket *socket;
    GArray *observers;

    /* These come with the host. */
    ProcessTable *processes;
    EventSources *sources;
    Shared *shared;
    AgentService agents;
    Channels *channels;
    Sampling sampling;
    Sampler *sampler;
    Control *control;
    Timeline *timeline;
};

/* Once the host's pid is known: starts the sources of events and the features. */
bool parts_start_following(Recorder *recorder, GError **error);
/* After that. Takes over `destination`. */
bool parts_start_timeline(Recorder *recorder, Destination *destination, GError **error);
/* Pauses or resumes. `data` is the Recorder. */
void parts_set_recording(void *data, bool cpu, bool heap);

#endif
