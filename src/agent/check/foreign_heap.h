/* Keeps stale pointers from hiding leaks when a shared jemalloc, tcmalloc or mimalloc stands in for
 * glibc's malloc: new blocks are cleared, and a freed one waits before its address is used again.
 */
#ifndef PLUGPROF_AGENT_CHECK_FOREIGN_HEAP_H
#define PLUGPROF_AGENT_CHECK_FOREIGN_HEAP_H

#include <stdbool.h>

#include "agent/os/topics.h"

/* Once, after the agent has joined. With any other allocator it does nothing. */
void foreign_heap_start(void);
bool foreign_heap_is_cleared(void);

/* Whether the host has begun to use heaps or arenas that it can destroy with their blocks in them.
 * The topic is told of that once, before any is destroyed. */
bool foreign_heap_can_vanish(void);
TOPIC(void, heap_may_vanish, (void));

#endif
