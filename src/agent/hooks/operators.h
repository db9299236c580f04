/* Every C++ operator new and delete.
 *
 * An allocator such as jemalloc has operators of its own, and those are recorded here. The C++
 * runtime's call malloc and are recorded there, so they are only forwarded.
 *
 * A host in C has no operators, or only some. For the others the loader gives each library those of
 * its own scope, and keeps a library loaded while another is bound to it. Ours would get in the way
 * of both, so they are withdrawn, and only references that lead to the C++ runtime are pointed back
 * at them. */
#ifndef PLUGPROF_AGENT_HOOKS_OPERATORS_H
#define PLUGPROF_AGENT_HOOKS_OPERATORS_H

#include <stdint.h>

#include "agent/hooks/hooks.h"

/* After the hooks have their real functions. */
void operators_resolved(void);

bool hook_is_operator(const Hook *hook);

/* These two set `heap_families_are_known`. The first is for when the checks begin. The second is
 * for a library's reference to an operator that may not lead to ours. */
void operators_start_checks(void);
void operators_note_missed_reference(void);

/* Given the handle of a library being opened: operators that have nothing to forward to take those
 * of a C++ runtime in its scope. */
void operators_adopt_runtime(void *handle);

/* Stops forwarding to a runtime that has been unloaded. */
void operators_forget(uintptr_t start, uintptr_t end);

#endif
