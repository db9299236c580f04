/* Notices what a recording cannot see, and says so in it. */
#ifndef PLUGPROF_RECORDER_SESSION_BLIND_SPOTS_H
#define PLUGPROF_RECORDER_SESSION_BLIND_SPOTS_H

#include "recorder/model/options.h"
#include "recorder/modules/address_space.h"
#include "recorder/output/emitter.h"
#include "recorder/session/host.h"
#include "recorder/sources/agent/channels.h"

typedef struct {
    const RecorderOptions *options;
    const Host *host;
    Emitter *emitter;
    bool lacked_descriptors;
} BlindSpots;

/* For each load: is its file out of reach, or does it bring an allocator that is not seen? */
void blind_spots_note_load(BlindSpots *spots, Process *process, const Load *load);
/* The agent has found that the module's calls to malloc go past it. */
void blind_spots_note_bypass(BlindSpots *spots, const Module *module);
/* For a process that is stopping: did its agent join? */
void blind_spots_note_end(BlindSpots *spots, Process *process, Ending ending);
/* Has the recorder used up its file descriptors? */
void blind_spots_note_descriptors(BlindSpots *spots);
/* Takes the agents' counts of lost events. */
void blind_spots_note_losses(BlindSpots *spots, Channels *channels, Shared *shared);
/* At the end of the run: did each --plugin glob match one of the `modules`? */
void blind_spots_note_globs(BlindSpots *spots, const GPtrArray *modules);

#endif
