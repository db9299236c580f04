/* What the checks know of each of Windows' heaps: whether it can grow, and which of its freed
 * blocks wait. A heap has a quarantine of its own, since a block leaves in the place of another's
 * free, under whatever lock the caller holds for that heap. Lock-free. */
#ifndef PLUGPROF_AGENT_CHECK_WINDOWS_HEAPS_H
#define PLUGPROF_AGENT_CHECK_WINDOWS_HEAPS_H

#include "agent/check/shadow.h"
#include "agent/hooks/heap_call.h"
#include "agent/probes/windows.h"

/* As RtlCreateHeap returns `heap`, which may be 0. */
void windows_heaps_add(uintptr_t heap, const ProbeFrame *frame);
/* Before it is destroyed. Checks its blocks that wait. */
void windows_heaps_forget(const HeapCall *caller, uintptr_t heap);

bool windows_heaps_can_grow(uintptr_t heap);

/* As quarantine_add(). Returns the block that the heap is to get instead, which may be that same
 * one or NULL. */
char *windows_heaps_hold_back(const HeapCall *caller, uintptr_t heap, char *block,
                              BlockEntry entry);

#endif
