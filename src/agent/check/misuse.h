/* Looks for signs that a block has been misused, and tells the recorder, which decides whose fault
 * that is. A HeapCall with no thread reports nothing. */
#ifndef PLUGPROF_AGENT_CHECK_MISUSE_H
#define PLUGPROF_AGENT_CHECK_MISUSE_H

#include "agent/check/shadow.h"
#include "agent/hooks/heap_call.h"

/* Waits for the recorder, and returns whether it blames a plugin. Keeps errno. */
bool misuse_report(const HeapCall *call, MisuseKind kind, const void *block, BlockEntry entry,
                   const void *address);

/* For a live block that the caller holds: whether its pad and its header are intact. */
bool misuse_check_bounds(const HeapCall *call, const char *block, BlockEntry entry);
/* For a block that the caller has taken from the quarantine: whether it is as it was left. */
bool misuse_check_freed(const HeapCall *call, const char *block, BlockEntry entry);
void misuse_check_family(const HeapCall *call, const void *block, BlockEntry entry);
/* For the free of an address at which no live block begins: whether a plugin is blamed for it. The
 * address must then be kept from the allocator. */
bool misuse_check_stray_free(const HeapCall *call, const void *address, BlockEntry entry);

/* Checks the live blocks and the quarantine: before an unload, and at exit. Keeps errno. */
void misuse_sweep(bool is_exiting);
/* From that, for other quarantines. */
TOPIC(void, misuse_sweeping, (const HeapCall *call));

#endif
