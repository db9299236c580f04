/* Probes are installed under a library's _init. This has the agent give one to those with none. */
#ifndef PLUGPROF_RECORDER_FEATURES_PROBES_MISSING_INIT_H
#define PLUGPROF_RECORDER_FEATURES_PROBES_MISSING_INIT_H

#include "recorder/features/probes/probes.h"

/* For a client's `choose`, with any module. */
void missing_init_add_probe(ProbePlan *plan, const Module *module);

#endif
