/* Tells the references that are kept from those that are lost. Whoever keeps a reference needs a
 * pointer to drop it by, so an object with more references than pointers has lost some. */
#ifndef PLUGPROF_RECORDER_FEATURES_UNLOAD_REFERENCES_HOLDERS_H
#define PLUGPROF_RECORDER_FEATURES_UNLOAD_REFERENCES_HOLDERS_H

#include "recorder/features/unload/process_check.h"
#include "recorder/features/unload/references/ledger.h"
#include "recorder/scan/memory.h"

/* Searches all memory once, and sets `lost` in the holds of each CountedObject in `objects`. */
void holders_judge(const ProcessCheck *check, MemoryReader *memory, const GPtrArray *objects);

/* Enters in `kept`, with `value`, the address of the object's block and of each that it leads to.
 * It follows only blocks that were made under a plugin, and that are not in `kept` yet. */
void holders_collect_blocks(const ProcessCheck *check, MemoryReader *memory,
                            const CountedObject *object, GHashTable *kept, void *value);

#endif
