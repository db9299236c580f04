/* Learns of crashes in Windows code, which end in an exit and not in a signal. */
#ifndef PLUGPROF_RECORDER_SESSION_WINDOWS_CRASHES_H
#define PLUGPROF_RECORDER_SESSION_WINDOWS_CRASHES_H

#include "recorder/features/probes/probes.h"
#include "recorder/session/sampling.h"

/* `sampling` must outlive the observer. */
Observer windows_crashes_observer(Sampling *sampling, Probes *probes);

#endif
