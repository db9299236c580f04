/* Mends the bindings of a library that has been relocated and has not run yet.
 *
 * Where RTLD_DEEPBIND has bound a reference past the agent to the very function that the agent
 * forwards to, it is pointed at the agent. A reference bound to anything else keeps its binding. */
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

typedef struct {
    void *handle;          /* of the library that was opened: its scope is searched */
    bool bypass_operators; /* see operators_serve() */
} RebindScope;

/* False if the module's calls to malloc go where the agent cannot see them. */
bool rebind_module(const LoadedModule *module, const RebindScope *scope);

/* The same answer, with nothing changed: for a module that has been running unmended. */
bool rebind_sees_malloc(const LoadedModule *module);

#endif
