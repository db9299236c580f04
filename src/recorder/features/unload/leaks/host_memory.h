/* Memory that is lost, or keeps growing, with no plugin on the stack that allocated it. A plugin
 * may be the cause, by dropping what the host gave it, but nothing shows that. So the findings name
 * the program. Its blocks have a search of their own, which changes no plugin's verdict. */
#ifndef PLUGPROF_RECORDER_FEATURES_UNLOAD_LEAKS_HOST_MEMORY_H
#define PLUGPROF_RECORDER_FEATURES_UNLOAD_LEAKS_HOST_MEMORY_H

#include "recorder/features/unload/leaks/roots.h"

/* True only at the exit of a process that has had a plugin. */
bool host_memory_needs_scan(const ProcessCheck *check);
void host_memory_scan(ProcessCheck *check, const RootSource *source);

#endif
