#include "agent/hooks/hooks.h"

#include <dlfcn.h>

#include "agent/hooks/loaded.h"
#include "agent/hooks/malloc.h"
#include "agent/hooks/operators.h"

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

void *hook_next(const Hook *hook)
{
    return hooks_look_up(RTLD_NEXT, hook->name);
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
    for (const Hook *hook = hooks_begin; hook < hooks_end; hook++)
        *hook->real = hook_next(hook);
    operators_resolved();

    Dl_info agent;
    if (dladdr(hooks_begin, &agent) && *agent.dli_fname == '/')
        hooks_agent_path = agent.dli_fname;

    /* The program's handle stands for the global scope, which dlopen adds to only afterwards. */
    hooks_are_behind_libc = !hooks_look_up(_r_debug.r_map, AGENT_SWITCH_SYMBOL) ||
                            !hooks_look_up(RTLD_NEXT, "gnu_get_libc_version");
}

bool hook_is_in_front(const Hook *hook)
{
    void *first = hooks_look_up(RTLD_DEFAULT, hook->name);
    const ElfW(Sym) *symbol = NULL;
    Dl_info info;

    /* A non-PIE program that takes a function's address lends it its own PLT entry. */
    return first == hook->ours || first == hook_next(hook) ||
           (dladdr1(first, &info, (void **)&symbol, RTLD_DL_SYMENT) && symbol &&
            symbol->st_shndx == SHN_UNDEF);
}

/* The loader passes over a symbol whose value is 0. The symbol table shares no page with code, so
 * a policy against writable code has no reason to refuse. */
void hook_withdraw(const Hook *hook)
{
    const ElfW(Sym) *symbol = NULL;
    Dl_info info;

    if (!dladdr1(hook->ours, &info, (void **)&symbol, RTLD_DL_SYMENT) || !symbol)
        return;

    const uintptr_t base = (uintptr_t)info.dli_fbase;
    const ElfW(Ehdr) *file = info.dli_fbase;
    const LoadedModule agent = loaded_module(base, (void *)(base + file->e_phoff), file->e_phnum);

    loaded_write(&agent, (uintptr_t)&symbol->st_value, 0);
}

bool hook_is_withdrawn(const Hook *hook)
{
    Dl_info info;

    return dladdr(hook->ours, &info) && info.dli_saddr != hook->ours;
}
