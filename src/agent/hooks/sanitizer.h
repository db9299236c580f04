/* Keeps the agent from failing the leak check of a host that is built with a sanitizer. */
#ifndef PLUGPROF_AGENT_HOOKS_SANITIZER_H
#define PLUGPROF_AGENT_HOOKS_SANITIZER_H

#include <stdbool.h>
#include <stddef.h>

/* Whether ThreadSanitizer is linked into the program, and so sees pthread_create() before the
 * agent. Its malloc() crashes in a new thread that has not reached its start routine. */
extern bool sanitizer_starts_threads __attribute__((visibility("hidden")));

/* Once, when `real_heap` has been filled in. */
void sanitizer_prepare(void);

/* real_heap.malloc(), for a block of the agent's own that LeakSanitizer must not report. */
void *sanitizer_malloc_exempt(size_t size);

#endif
