/* Applies what a sampler tells. */
#ifndef PLUGPROF_RECORDER_SESSION_SAMPLING_H
#define PLUGPROF_RECORDER_SESSION_SAMPLING_H

#include "recorder/session/parts.h"

/* Its `data` is the Parts. */
extern const SamplerSink sampling_sink;

#endif
