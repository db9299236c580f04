/* The agent's own memory. It keeps a list of it, so that none of it counts against the host's limit
 * on locked memory. Lock-free. Everything here may change errno. */
#ifndef PLUGPROF_AGENT_OS_MAPPINGS_H
#define PLUGPROF_AGENT_OS_MAPPINGS_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Readable and writable; NULL on failure. */
void *system_map(void *address, size_t size, int flags, int fd);
/* The whole of what one system_map() gave, or memory that did not come from there. */
void system_unmap(void *address, size_t size);

typedef struct {
    uintptr_t start, end;
} AddressRange;

/* The lowest part of `range` that is the agent's: a mapping, or the library itself. If there is
 * none, it is empty and lies at the range's end. */
AddressRange mappings_first_own(AddressRange range);

/* Before the host's mlockall(). From then on, new mappings are made so that they are not locked. */
void mappings_expect_locking(void);
/* After the host's mlockall(). */
void mappings_unlock_all(void);

#endif
