/* The stacks of fibers and coroutines, which are heap blocks or mappings of the host. They are
 * recognised by their contents, so it does not matter which library switches between them. */
#ifndef PLUGPROF_RECORDER_FEATURES_UNLOAD_THREADS_FIBER_STACKS_H
#define PLUGPROF_RECORDER_FEATURES_UNLOAD_THREADS_FIBER_STACKS_H

#include "recorder/modules/address_space.h"
#include "recorder/scan/memory.h"

typedef struct {
    uint64_t start, end;
    uint64_t live; /* where its live frames begin; 0 if that is not known */
} FiberStack;

/* Whether the top of this memory has return addresses, as a stack has. It only peeks. */
bool fiber_stack_is_plausible(const MemoryReader *memory, AddressSpace *space, uint64_t start,
                              uint64_t end);

/* Sorts an array of FiberStack, and sets each `live` that is 0 to the stack pointer that was saved
 * when its fiber was suspended. That is the lowest pointer to a frame of it from elsewhere, apart
 * from `thread_stacks` (see thread_stacks.h), where only live frames count. */
void fiber_stacks_find_live(GArray *fibers, MemoryReader *memory, AddressSpace *space,
                            const GArray *thread_stacks);

#endif
