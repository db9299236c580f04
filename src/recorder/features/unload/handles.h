/* The dlopen handles that are open, and who opened each. The agent reports the name that dlopen
 * was given and never the result, so a name is matched to a library that is or then gets loaded. */
#ifndef PLUGPROF_RECORDER_FEATURES_UNLOAD_HANDLES_H
#define PLUGPROF_RECORDER_FEATURES_UNLOAD_HANDLES_H

#include "recorder/features/unload/process_check.h"

Handles *handles_new(void);
/* For a forked child: the open handles, without the findings that are the parent's to write. */
Handles *handles_copy(const Handles *handles);
void handles_free(Handles *handles);

void handles_note_opening(ProcessCheck *check, Thread *thread, const AgentNote *note);
void handles_note_closing(ProcessCheck *check, const AgentNote *note);
/* For every library, the host's too. */
void handles_note_load(ProcessCheck *check, const Load *load);
void handles_note_unload(ProcessCheck *check, const Load *load);

void handles_claim(const Unload *unload);
/* Writes the findings that no dlclose has withdrawn. */
void handles_write(ProcessCheck *check);

#endif
