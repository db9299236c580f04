/* The references that lead to another copy of a symbol than the one that was meant, summed up for
 * each pair of modules. */
#ifndef PLUGPROF_RECORDER_FEATURES_UNLOAD_BINDINGS_MIXUPS_H
#define PLUGPROF_RECORDER_FEATURES_UNLOAD_BINDINGS_MIXUPS_H

#include "recorder/features/unload/bindings/scopes.h"

typedef struct {
    FindingKind kind;
    const char *name;
    const ScopeMember *user; /* whose reference it is */
    Definer meant;           /* the user itself, or a library that it needs */
    Definer bound;
} Mixup;

/* Telling one twice does no harm. */
void mixups_add(ProcessCheck *check, const Mixup *mixup);

#endif
