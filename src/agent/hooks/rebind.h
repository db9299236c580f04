/* Mends the bindings of a library that has been relocated and has not run yet.
 *
 * Where a reference leads past the agent to the very function that the agent forwards to, as under
 * RTLD_DEEPBIND, it is pointed at the agent. One that leads to anything else keeps its binding. */
#ifndef PLUGPROF_AGENT_HOOKS_REBIND_H
#define PLUGPROF_AGENT_HOOKS_REBIND_H

#include <link.h>
#include <stdbool.h>
#include <stdint.h>

typedef struct {
    uintptr_t bias;
    uintptr_t start, end;
    const ElfW(Phdr) * headers;
    unsigned header_count;
} LoadedModule;

/* `scope` is the handle of the library that was opened. False if the module's calls to malloc go
 * where the agent cannot see them. */
bool rebind_module(const LoadedModule *module, void *scope);

/* The same answer, with nothing changed: for a module that has been running unmended. */
bool rebind_sees_malloc(const LoadedModule *module);

/* Has the loader no longer find one of the agent's exported functions. */
void rebind_withdraw(const void *function);

#endif
