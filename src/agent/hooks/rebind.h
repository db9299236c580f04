/* Redirects the bindings of a library that has been relocated and has not run yet.
 *
 * Where a reference leads past the agent to the very function that the agent forwards to, as under
 * RTLD_DEEPBIND, it is pointed at the agent. One that leads to anything else keeps its binding. */
#ifndef PLUGPROF_AGENT_HOOKS_REBIND_H
#define PLUGPROF_AGENT_HOOKS_REBIND_H

#include "agent/hooks/hooks.h"
#include "agent/hooks/loaded.h"

/* `scope` is the handle of the library that was opened; if it is NULL, lazy references are left as
 * they are. False if the module's calls to malloc go where the agent cannot see them. */
bool rebind_module(const LoadedModule *module, void *scope);

/* The same answer for a module that has run unmended. It only reads, and takes no lock. */
bool rebind_sees_malloc(const LoadedModule *module);

/* Points the module's calls through its PLT at hooks that are in no other table, and that other
 * modules never reach. The addresses that it has taken of those functions stay as they are. */
void rebind_calls(const LoadedModule *module, const Hook *hooks, size_t count);

#endif
