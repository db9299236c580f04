/* Stands between the heap's hooks and the host's allocator, and has every block checked.
 *
 * A plugin's block is padded, and is full of poison both when it is new and when it has been freed.
 * A host's block starts as zeros and keeps its contents after its free, so the host's own latent
 * faults stay latent. No block moves or gains a header: one that is freed past the hooks does no
 * harm. Over another allocator than glibc's, the host's blocks are only entered in the shadow. */
#ifndef PLUGPROF_AGENT_CHECK_ALLOCATOR_H
#define PLUGPROF_AGENT_CHECK_ALLOCATOR_H

#include <stdint.h>

/* Once, after foreign_heap_start(). It leaves a sanitizer's allocator alone, which has its own
 * checks.
 */
void allocator_start(void);

/* Under the _init of the library at `inside`. */
void allocator_note_load(uintptr_t inside);

#endif
