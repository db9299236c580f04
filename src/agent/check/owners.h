/* Tells whether a call to the allocator is a plugin's.
 *
 * It is if the innermost frame of its stack belongs to a plugin that --plugin selects, or to a
 * dependency of one. Frames of libc and the C++ runtime are passed over, and so is a wrapper such
 * as g_malloc that the plugin called. What the host allocates for itself while a plugin calls it
 * stays the host's. The answer is worked out once for each stack, as the walker sends it. */
#ifndef PLUGPROF_AGENT_CHECK_OWNERS_H
#define PLUGPROF_AGENT_CHECK_OWNERS_H

#include "agent/hooks/heap_call.h"

/* Under a library's _init: asks the recorder where the plugins lie. Returns whether any does. */
bool owners_refresh(void);

/* Whether the code at `address` is a plugin's, or a dependency's. Takes no lock. */
bool owners_is_plugin_code(uintptr_t address);

static inline bool owners_is_plugins(const HeapCall *call)
{
    return call->thread && call->slot != NO_STACK_SLOT && call->thread->walker.marks[call->slot];
}

#endif
