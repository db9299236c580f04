/* Critical sections that are entered after their deletion. */
#ifndef PLUGPROF_AGENT_CHECK_WINDOWS_LOCKS_H
#define PLUGPROF_AGENT_CHECK_WINDOWS_LOCKS_H

#include <stdint.h>

/* The one at `address` is being initialised. */
void windows_locks_note_new(uintptr_t address);

#endif
