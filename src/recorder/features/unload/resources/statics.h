/* The order in which statics are built and destroyed, and mutexes that are used too late. */
#ifndef PLUGPROF_RECORDER_FEATURES_UNLOAD_RESOURCES_STATICS_H
#define PLUGPROF_RECORDER_FEATURES_UNLOAD_RESOURCES_STATICS_H

#include "recorder/features/unload/process_check.h"

/* The plugin's static whose destructor the thread is running, or NULL. */
const char *statics_name_dying(ProcessCheck *check, const Thread *thread);

#endif
