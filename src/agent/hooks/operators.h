/* Every C++ operator new and delete.
 *
 * An allocator such as jemalloc has operators of its own, and those are recorded here. The C++
 * runtime's call malloc and are recorded there, so they are only forwarded. */
#ifndef PLUGPROF_AGENT_HOOKS_OPERATORS_H
#define PLUGPROF_AGENT_HOOKS_OPERATORS_H

#include <stdint.h>

#include "agent/hooks/hooks.h"

/* After the hooks have their real functions. */
void operators_resolved(void);

bool hook_is_operator(const Hook *hook);

/* A C host has no operators, so without the agent each plugin would bind to those in its own scope.
 * Given the handle of a library being opened: true if forwarding has the same effect for it, false
 * if its references must be bound past the agent. */
bool operators_serve(void *handle);

/* After a reference in `module` has been bound past the agent, to `target`. The C++ runtime never
 * unloads, so the loader would keep for good any library that it has bound it to; so do we. */
void operators_note_binding(uintptr_t module, void *target);

/* Stops forwarding to a runtime that has been unloaded. */
void operators_forget(uintptr_t start, uintptr_t end);

#endif
