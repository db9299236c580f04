/* Which lost blocks are not the plugin's to free.
 *
 * No rule applies after a real unload, since the next load would lose the same again. Nor does any
 * apply to a block that the plugin itself took from malloc, or from a pool of the host's. */
#ifndef PLUGPROF_RECORDER_FEATURES_UNLOAD_LEAKS_EXEMPTIONS_H
#define PLUGPROF_RECORDER_FEATURES_UNLOAD_LEAKS_EXEMPTIONS_H

#include "recorder/features/unload/leaks/leftovers.h"

/* Reads the block, so the process must be waiting. */
bool exemptions_is_immortal(const ProcessCheck *check, const Leftover *block);

/* Whether what is `live` at `stack` may just be garbage, since it belongs to a runtime's collector
 * and is too little to have made that run. */
bool exemptions_may_be_garbage(const Stacks *stacks, StackId stack, Amount live);

/* After the last scan: sets `blame.exemption` in the leftovers that have one. */
void exemptions_apply(ProcessCheck *check);

#endif
