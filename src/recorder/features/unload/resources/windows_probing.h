/* Has the checking agent probe the functions of hosts/windows_functions.h. */
#ifndef PLUGPROF_RECORDER_FEATURES_UNLOAD_RESOURCES_WINDOWS_PROBING_H
#define PLUGPROF_RECORDER_FEATURES_UNLOAD_RESOURCES_WINDOWS_PROBING_H

#include "recorder/features/probes/probes.h"

void windows_probing_start(Emitter *emitter, Probes *probes);

#endif
