/* Why dlclose left a plugin loaded. */
#ifndef PLUGPROF_RECORDER_FEATURES_UNLOAD_PINS_H
#define PLUGPROF_RECORDER_FEATURES_UNLOAD_PINS_H

#include "recorder/features/unload/process_check.h"

/* For the check's `thread_destructors`. */
GHashTable *thread_destructors_new(void);

void pins_note_destructor(ProcessCheck *check, Thread *thread, const AgentNote *note);
void pins_note_thread_ended(ProcessCheck *check, Thread *thread);
void pins_note_still_loaded(ProcessCheck *check, const AgentNote *note);

/* When a load instance ends, by an unload or with its process. */
void pins_write(ProcessCheck *check, const LoadInstance *instance, bool unloaded);

#endif
