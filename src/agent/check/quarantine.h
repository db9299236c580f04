/* Freed blocks wait here before the allocator gets them back. Meanwhile a write to one can be found
 * and a second free recognised, and no stale pointer comes to point at a new block. */
#ifndef PLUGPROF_AGENT_CHECK_QUARANTINE_H
#define PLUGPROF_AGENT_CHECK_QUARANTINE_H

#include "agent/check/shadow.h"
#include "agent/hooks/heap_call.h"

/* Takes a block of up to QUARANTINE_LARGE_BLOCK bytes whose entry says BLOCK_WAITING or
 * BLOCK_POISONED. The oldest block of its size is checked, and given back. */
void quarantine_add(const HeapCall *call, char *block, BlockEntry entry);
/* For a block that the caller has taken from a quarantine: whether it is as it was left. If not, it
 * is reported and stays out of use, since the writer may come again. */
bool quarantine_passes_check(const HeapCall *call, const char *block);
void quarantine_check_all(const HeapCall *call);

/* As wire/check.h describes it. */
uintptr_t quarantine_address(void);

/* Whether `address` is in a block that waits. */
bool quarantine_holds(const void *address);

#endif
