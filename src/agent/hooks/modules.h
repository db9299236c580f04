/* The agent's copy of the loader's list, kept to learn what has come and gone. */
#ifndef PLUGPROF_AGENT_HOOKS_MODULES_H
#define PLUGPROF_AGENT_HOOKS_MODULES_H

#include "agent/core/thread.h"
#include "agent/hooks/loaded.h"

/* Under modules_rebind(), for each module. `scope` is as for rebind_module(). */
TOPIC(void, module_rebound, (const LoadedModule *module, void *scope));

/* Once. */
void modules_init(void);

/* These three take no lock, so any hook may call them. */

/* Whether `address` lies in a module. Before glibc 2.35, one with no _init is missed at first. */
bool modules_hold(uintptr_t address);
/* Whether the module at `address` is known, and has been rebound or inspected. */
bool modules_is_settled(uintptr_t address);
/* Whether that holds for all that the loader lists. Makes system calls for each. */
bool modules_are_all_settled(void);

/* Notes each load and unload since the last call, and forgets the rules at their addresses.
 * `thread` is NULL in a dormant agent. `initialising` is an address in the module whose _init is
 * running, or 0. Returns whether anything changed. Takes the loader's lock: never call it from an
 * allocation. */
bool modules_update(Thread *thread, uintptr_t initialising);

/* Rebinds the modules that are new. Only under a library's _init, where the loader is locked and
 * all that it lists is relocated. */
void modules_rebind(Thread *thread, uintptr_t initialising);
/* To be called before that, outside the agent. The first lookup frees libc's record of the thread's
 * last dlerror(). Inside the agent that free would go unseen, and the record would count as lost.
 */
void modules_prepare_rebind(uintptr_t initialising);

/* As modules_update(), and notes each module that had no _init to be rebound under and is bound
 * past the agent. Returns whether it noted anything. */
bool modules_note_bypasses(Thread *thread);

#endif
