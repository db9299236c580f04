/* The order in which statics are built and destroyed, and mutexes that are used too late. */
#ifndef PLUGPROF_RECORDER_FEATURES_UNLOAD_STATICS_H
#define PLUGPROF_RECORDER_FEATURES_UNLOAD_STATICS_H

#include "recorder/features/unload/process_check.h"

Statics *statics_new(void);
void statics_free(Statics *statics);

/* A note about a static or a mutex. */
void statics_note(ProcessCheck *check, const Thread *thread, const AgentNote *note);

#endif
