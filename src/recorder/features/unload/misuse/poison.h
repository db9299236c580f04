/* Finds the block that a word of poison came from: see wire/misuse.h. */
#ifndef PLUGPROF_RECORDER_FEATURES_UNLOAD_MISUSE_POISON_H
#define PLUGPROF_RECORDER_FEATURES_UNLOAD_MISUSE_POISON_H

#include "recorder/features/unload/misuse/findings.h"

/* Sets the kind, block and detail. `use` is what was done with the word: "free is given". */
void misuse_explain_poison(ProcessCheck *check, uint64_t poison, const char *use, Misuse *misuse);

#endif
