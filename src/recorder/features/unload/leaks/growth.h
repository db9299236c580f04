/* Growth in plugins that are never unloaded: places whose live bytes are still rising steadily when
 * the process ends. A place is the plugin's part of an allocation stack, whichever thread and host
 * function called it.
 *
 * Times are the agent's stamps, less the stretches in which the process did not run at all. So the
 * result depends neither on the length of the run nor on how promptly the recorder reads. */
#ifndef PLUGPROF_RECORDER_FEATURES_UNLOAD_LEAKS_GROWTH_H
#define PLUGPROF_RECORDER_FEATURES_UNLOAD_LEAKS_GROWTH_H

#include "recorder/features/unload/process_check.h"

/* Bytes that another finding reports. A place with mostly such bytes gets no second finding. */
void growth_discount(ProcessCheck *check, StackId stack, uint64_t bytes);

#endif
