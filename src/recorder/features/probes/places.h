/* Finds room for a module's patches within reach of its code. */
#ifndef PLUGPROF_RECORDER_FEATURES_PROBES_PLACES_H
#define PLUGPROF_RECORDER_FEATURES_PROBES_PLACES_H

#include "recorder/modules/address_space.h"

/* The address of `size` bytes, in whole pages, that are not mapped and lie within PROBE_REACH of
 * `code`; or 0. */
uint64_t place_in_gap(const Process *process, uint64_t code, uint64_t size);
/* The address of `size` bytes that the module's read-only pages have to spare; or 0. */
uint64_t place_in_module(const Process *process, const Load *load, uint64_t size);

#endif
