#include "agent/hooks/hooks.h"

#include <dlfcn.h>

#include "agent/hooks/loaded.h"
#include "agent/hooks/malloc.h"
#include "agent/hooks/operators.h"
#include "agent/hooks/sanitizer.h"

void *hooks_first_malloc;
const char *hooks_agent_path;
bool hooks_are_behind_libc;

void *hooks_look_up(void *handle, const char *name)
{
    void *found = dlsym(handle, name);

    /* A lookup that succeeds clears the error. dlerror() would format it, and so call realloc,
     * which a sanitizer that is still starting up does not survive. */
    if (!found)
        (void)dlsym(RTLD_NEXT, "dlsym");
    return found;
}

static bool is_in_same_library(void *one, void *other)
{
    return other && loaded_map_at((uintptr_t)one) == loaded_map_at((uintptr_t)other);
}

/* Before glibc 2.36, dlsym(RTLD_NEXT) finds a function's oldest version. These are the releases
 * that gave a new one to a function that is hooked. */
static void *newest_version(const char *name, void *found)
{
    static const char *const versions[] = { "GLIBC_2.34",  "GLIBC_2.24",  "GLIBC_2.15",
                                            "GLIBC_2.3.4", "GLIBC_2.3.3", "GLIBC_2.3.2",
                                            "GLIBC_2.2",   "GLIBC_2.1" };

    if (!found || glibc_is_at_least("2.36"))
        return found;
    for (size_t i = 0; i < sizeof versions / sizeof *versions; i++) {
        void *newer = dlvsym(RTLD_NEXT, name, versions[i]);

        if (newer == found || is_in_same_library(found, newer))
            return newer;
    }
    (void)dlsym(RTLD_NEXT, "dlsym"); /* clears the error */
    return found;
}

void *hook_next(const Hook *hook)
{
    return ASK(injected_definition,
               newest_version(hook->name, hooks_look_up(RTLD_NEXT, hook->name)), hook,
               RTLD_DEFAULT);
}

void *hooks_resolve_early(const char *name)
{
    KEEP_ERRNO();

    /* With libc preloaded in front of us, only our own calls come here. */
    return dlsym(RTLD_NEXT, name) ?: dlsym(RTLD_DEFAULT, name);
}

void hooks_resolve(void)
{
    /* A lookup that fails allocates its message, so these come first. */
    real_heap.malloc = dlsym(RTLD_NEXT, "malloc");
    real_heap.free = dlsym(RTLD_NEXT, "free");
    real_heap.calloc = dlsym(RTLD_NEXT, "calloc");
    real_heap.realloc = dlsym(RTLD_NEXT, "realloc");

    hooks_first_malloc = dlsym(RTLD_DEFAULT, "malloc");
    glibc_find_newer_features();
    for (const Hook *hook = hooks_begin; hook < hooks_end; hook++) {
        *hook->real = hook_next(hook);
        /* A program that tests for a function of a later glibc must not find ours. */
        if (!*hook->real && !hook_is_operator(hook))
            hook_withdraw(hook);
    }
    operators_resolved();

    Dl_info agent;
    if (dladdr(hooks_begin, &agent) && *agent.dli_fname == '/')
        hooks_agent_path = agent.dli_fname;

    /* The program's handle stands for the global scope, which dlopen adds to only afterwards. */
    hooks_are_behind_libc =
        !hooks_are_injected() && (!hooks_look_up(_r_debug.r_map, AGENT_SWITCH_SYMBOL) ||
                                  !hooks_look_up(RTLD_NEXT, "gnu_get_libc_version"));
    /* A reference that still leads there has not been rebound. */
    if (hooks_are_injected() && hooks_first_malloc == (void *)real_heap.malloc)
        hooks_first_malloc = NULL;
    sanitizer_prepare();
}

bool hooks_is_plt_entry(void *function)
{
    const ElfW(Sym) *symbol = NULL;
    Dl_info info;

    return dladdr1(function, &info, (void **)&symbol, RTLD_DL_SYMENT) && symbol &&
           symbol->st_shndx == SHN_UNDEF;
}

bool hook_is_in_front(const Hook *hook)
{
    void *first = hooks_look_up(RTLD_DEFAULT, hook->name);

    return first == hook->ours || first == hook_next(hook) || hooks_is_plt_entry(first);
}

/* The loader passes over a symbol whose value is 0. The symbol table shares no page with code, so
 * a policy against writable code has no reason to refuse. */
void hook_withdraw(const Hook *hook)
{
    const ElfW(Sym) *symbol = NULL;
    Dl_info info;

    if (!dladdr1(hook->ours, &info, (void **)&symbol, RTLD_DL_SYMENT) || !symbol)
        return;

    const LoadedModule agent = loaded_library((uintptr_t)info.dli_fbase);
    loaded_write(&agent, (uintptr_t)&symbol->st_value, 0);
}

bool hook_is_withdrawn(const Hook *hook)
{
    Dl_info info;

    return dladdr(hook->ours, &info) && info.dli_saddr != hook->ours;
}
