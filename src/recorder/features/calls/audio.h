/* Finds the process function of LADSPA, LV2 and CLAP plugins, with no need of symbols.
 *
 * Descriptors are often built at run time. So each function that returns one gets a probe, and the
 * member that leads on is read as that function returns. Each such function is one step. */
#ifndef PLUGPROF_RECORDER_FEATURES_CALLS_AUDIO_H
#define PLUGPROF_RECORDER_FEATURES_CALLS_AUDIO_H

#include "recorder/features/probes/probes.h"

typedef struct {
    uint64_t address; /* in the process */
    unsigned step;    /* 0 for a process function */
} AudioFunction;

/* The AudioFunction of each first step that a loaded module exports. */
GArray *audio_first_steps(Process *process, const Load *load);

/* The AudioFunction of each function that the result of a step leads to. `argument` is the first
 * that the step was called with. */
GArray *audio_follow(Process *process, uint64_t step, uint64_t result, uint64_t argument);

#endif
