/* Keeps stale pointers from hiding leaks: new blocks are cleared, and a freed one waits a while and
 * is cleared before its address is used again. Only over glibc's allocator. */
#ifndef PLUGPROF_AGENT_CHECK_QUARANTINE_H
#define PLUGPROF_AGENT_CHECK_QUARANTINE_H

#include <stdbool.h>
#include <stdint.h>

/* Once, after hooks_resolve(). */
void quarantine_start(void);

/* As wire/check.h describes it. */
uintptr_t quarantine_address(void);

/* Whether `address` is in one of the blocks that were freed last. */
bool quarantine_holds(const void *address);

#endif
