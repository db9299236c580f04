/* Notices what a recording cannot see, and says so in it. */
#ifndef PLUGPROF_RECORDER_COVERAGE_H
#define PLUGPROF_RECORDER_COVERAGE_H

#include "recorder/parts.h"

/* For each load: is its file out of reach, or does it bring an allocator that is not seen? */
void coverage_note_load(Parts *parts, Process *process, const Load *load);
/* The agent has found that the module's calls to malloc go past it. */
void coverage_note_bypass(Parts *parts, const Module *module);
/* For a process that is stopping: did its agent join? */
void coverage_note_end(Parts *parts, Process *process, Ending ending);
/* Takes the agents' counts of lost events. */
void coverage_note_losses(Parts *parts);
/* At the end of the run: did each --plugin glob match something? */
void coverage_note_globs(Parts *parts);

#endif
