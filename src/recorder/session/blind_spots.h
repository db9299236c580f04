/* Notices what a recording cannot see, and says so in it. */
#ifndef PLUGPROF_RECORDER_SESSION_BLIND_SPOTS_H
#define PLUGPROF_RECORDER_SESSION_BLIND_SPOTS_H

#include "recorder/session/parts.h"

/* For each load: is its file out of reach, or does it bring an allocator that is not seen? */
void blind_spots_note_load(Parts *parts, Process *process, const Load *load);
/* The agent has found that the module's calls to malloc go past it. */
void blind_spots_note_bypass(Parts *parts, const Module *module);
/* For a process that is stopping: did its agent join? */
void blind_spots_note_end(Parts *parts, Process *process, Ending ending);
/* Takes the agents' counts of lost events. */
void blind_spots_note_losses(Parts *parts);
/* At the end of the run: did each --plugin glob match something? */
void blind_spots_note_globs(Parts *parts);

#endif
