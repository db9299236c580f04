/* Pointers into an unloaded library that a search of memory cannot see: signal handlers, which the
 * kernel keeps, and exit handlers, which libc scrambles. */
#ifndef PLUGPROF_RECORDER_FEATURES_UNLOAD_HIDDEN_POINTERS_H
#define PLUGPROF_RECORDER_FEATURES_UNLOAD_HIDDEN_POINTERS_H

#include "recorder/features/unload/process_check.h"

HiddenPointers *hidden_pointers_new(void);
void hidden_pointers_free(HiddenPointers *hidden);

/* Takes any note of the check, and ignores those that are not about such handlers. */
void hidden_pointers_note(ProcessCheck *check, const AgentNote *note);
/* Writes a finding for the exit handlers that the unload has left behind. */
void hidden_pointers_note_unload(const Unload *unload);

#endif
