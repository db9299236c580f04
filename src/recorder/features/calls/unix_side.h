/* Has the agent of a Windows process tell from which stack each call of the Unix side comes, so
 * that the samples there can stand on it. */
#ifndef PLUGPROF_RECORDER_FEATURES_CALLS_UNIX_SIDE_H
#define PLUGPROF_RECORDER_FEATURES_CALLS_UNIX_SIDE_H

#include "recorder/features/probes/probes.h"

Observer unix_side_observer(Probes *probes);

#endif
