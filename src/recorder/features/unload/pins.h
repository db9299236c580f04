/* Why dlclose left a plugin loaded. */
#ifndef PLUGPROF_RECORDER_FEATURES_UNLOAD_PINS_H
#define PLUGPROF_RECORDER_FEATURES_UNLOAD_PINS_H

#include "recorder/features/unload/audit.h"

/* For the audit's `thread_destructors`. */
GHashTable *thread_destructors_new(void);

void pins_note_destructor(Audit *audit, Thread *thread, const AgentNote *note);
void pins_note_thread_ended(Audit *audit, Thread *thread);
void pins_note_stayed(Audit *audit, const AgentNote *note);

/* When a stay ends, by an unload or with its process. */
void pins_write(Audit *audit, const Stay *stay, bool unloaded);

#endif
