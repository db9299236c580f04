/* The functions that the agent stands in for, and the definitions that it forwards to. */
#ifndef PLUGPROF_AGENT_HOOKS_HOOKS_H
#define PLUGPROF_AGENT_HOOKS_HOOKS_H

#include "agent/os/system.h"

typedef struct {
    const char *name;
    void *ours;
    void **real; /* what it forwards to: hook_next(), or a wrapper around that */
} Hook;

/* Registers `function` as the hook for `symbol`. A hook that is not exported is reached only by
 * rebinding: that suits names whose mere presence would mislead a program that tests for them. */
#define HOOK(symbol, function, real_pointer)                                                       \
    static const Hook hook_##function __attribute__((                                              \
        section("plugprof_hooks"), used, aligned(sizeof(void *)))) = { symbol, (void *)(function), \
                                                                       (void **)&(real_pointer) }

/* Begins the definition of the exported hook for `name`. It has another name in C, which keeps
 * libc's headers from redirecting or fortifying it. */
#define INTERPOSE(type, name, parameters)                \
    static type(*real_##name) parameters;                \
    EXPORT type hooked_##name parameters __asm__(#name); \
    HOOK(#name, hooked_##name, real_##name);             \
    type hooked_##name parameters

/* What such a hook forwards to. An allocator may call it before the agent has started. */
#define REAL(name) (real_##name ?: (__typeof__(real_##name))hooks_resolve_early(#name))
void *hooks_resolve_early(const char *name);

/* The linker would export these two. */
__asm__(".hidden __start_plugprof_hooks, __stop_plugprof_hooks");
#pragma GCC visibility push(hidden)
extern const Hook hooks_begin[] __asm__("__start_plugprof_hooks");
extern const Hook hooks_end[] __asm__("__stop_plugprof_hooks");
#pragma GCC visibility pop

/* What the name malloc stands for in the global scope: ours, or something of the program's. */
extern void *hooks_first_malloc __attribute__((visibility("hidden")));

/* The agent's file, as the loader found it. NULL until the hooks are resolved. */
extern const char *hooks_agent_path __attribute__((visibility("hidden")));

/* Whether the agent was loaded after libc, as a dependency of libtcmalloc can be. It then sees
 * neither malloc nor dlclose, and must rebind nothing. */
extern bool hooks_are_behind_libc __attribute__((visibility("hidden")));

/* Only the agent that is loaded into a running host listens: what a reference to the hook's name
 * is bound to in `scope`, a handle. NULL if nothing but the agent defines it. */
TOPIC(void *, injected_definition, (const Hook *hook, void *scope));

/* That agent comes last in the global scope, so that all its hooks are reached by rebinding. */
static inline bool hooks_are_injected(void)
{
    return HAS_LISTENER(injected_definition);
}

/* Before and after the host's attempt to install a seccomp filter. */
TOPIC(void, filter_installing, (void));
TOPIC(void, filter_installed, (void));

/* What is to make a call that the host makes through syscall(); NULL if it is of no interest. */
typedef long SyscallStandIn(long number, long a, long b, long c, long d, long e, long f);
TOPIC(SyscallStandIn *, syscall_stand_in, (long number));

/* A non-PIE program that takes a function's address lends the name its own PLT entry. */
bool hooks_is_plt_entry(void *function);

/* The definition that the name would have without the agent, or NULL. */
void *hook_next(const Hook *hook);

/* Fills in every `real`. Once, before any hook forwards. */
void hooks_resolve(void);

/* Whether the program's own references to the hook's name reach us or the real function, and not
 * a definition in the executable. */
bool hook_is_in_front(const Hook *hook);

/* Has the loader no longer find an exported hook. References that it has bound stay bound. */
void hook_withdraw(const Hook *hook);
bool hook_is_withdrawn(const Hook *hook);

/* dlsym() that leaves no error behind for the host to find. */
void *hooks_look_up(void *handle, const char *name);

#endif
