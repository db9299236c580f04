/* Stands between the heap's hooks and the host's allocator, and has every block checked.
 *
 * A plugin's block is padded, and is full of poison both when it is new and when it has been freed.
 * A host's block starts as zeros and keeps its contents after its free, so the host's own latent
 * faults stay latent. No block moves or gains a header: one that is freed past the hooks does no
 * harm. Over another allocator than glibc's, the host's blocks are only entered in the shadow. */
#ifndef PLUGPROF_AGENT_CHECK_ALLOCATOR_H
#define PLUGPROF_AGENT_CHECK_ALLOCATOR_H

#include "agent/check/shadow.h"

/* Once, after foreign_heap_start(). It leaves a sanitizer's allocator alone, which has its own
 * checks.
 */
void allocator_start(void);

/* For another allocator's block that is about to be freed or resized: gives the entry as it was,
 * and leaves it BLOCK_RETIRED. False if no live block begins there. */
bool allocator_take(const void *address, BlockEntry *entry);

/* Under the _init of the library at `inside`; or, with 0, at the load of a DLL. */
void allocator_note_load(uintptr_t inside);

#endif
