/* Link-time optimisation copies an allocator's fast paths into their callers, where probes of its
 * own functions miss them. It can still be followed if every copy lies in a known function. */
#ifndef PLUGPROF_RECORDER_MODULES_INLINED_ALLOCATORS_H
#define PLUGPROF_RECORDER_MODULES_INLINED_ALLOCATORS_H

#include "recorder/modules/allocators.h"

/* The module's functions that hold copies, and so need probes too. NULL if the allocator is not
 * inlined there, or they are not known. */
const AllocatorFunction *inlined_allocator_wrappers(const Allocator *allocator,
                                                    const Module *module);
/* Whether some copy would escape the probes. The module then counts as having an unknown allocator.
 * May read all its code. */
bool inlined_allocator_escapes(const Allocator *allocator, const Module *module);

#endif
