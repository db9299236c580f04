/* MallocExtension::GetOwnership, for glibc's allocator. */
#ifndef PLUGPROF_AGENT_GPERFTOOLS_OWNERSHIP_H
#define PLUGPROF_AGENT_GPERFTOOLS_OWNERSHIP_H

typedef enum { OWNERSHIP_UNKNOWN, OWNERSHIP_OWNED, OWNERSHIP_NOT_OWNED } Ownership;

/* `block` may be any address. Unknown if the host has another allocator. */
Ownership ownership_of(const void *block);

#endif
