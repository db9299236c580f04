/* Chooses the probes through which the check of references sees them taken and dropped. */
#ifndef PLUGPROF_RECORDER_FEATURES_UNLOAD_REFERENCES_PROBING_H
#define PLUGPROF_RECORDER_FEATURES_UNLOAD_REFERENCES_PROBING_H

#include "recorder/features/probes/probes.h"
#include "recorder/model/options.h"

/* After the other clients of `probes`, which come first where two want one function. */
Observer reference_probing_new(const RecorderOptions *options, Emitter *emitter, Probes *probes);

#endif
