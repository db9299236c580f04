/* The agent that `record -p PID --inject` has a running host load. Its own _init rebinds the
 * libraries that are there already, and it is global so that later ones call the load hook. */
#include <dlfcn.h>

#include "agent/hooks/loaded.h"
#include "agent/hooks/loader.h"

GLIBC_USE_VERSION(dlopen, ARCH_GLIBC_2_2("GLIBC_2.1"));

/* What the program's PLT entry leads to: the first library's own definition. */
static void *definition_in_a_library(const char *name)
{
    for (const struct link_map *library = _r_debug.r_map->l_next; library;
         library = library->l_next) {
        /* Never closed: the libraries that came with the program cannot be unloaded anyway. */
        void *handle = dlopen(library->l_name, RTLD_LAZY | RTLD_NOLOAD);
        void *found = handle ? hooks_look_up(handle, name) : NULL;

        if (found && loaded_map_at((uintptr_t)found) == library)
            return found;
    }
    return NULL;
}

LISTEN(void *, injected_definition, (const Hook *hook, void *scope))
{
    void *found = hooks_look_up(scope, hook->name);

    if (found && loaded_map_at((uintptr_t)found) == _r_debug.r_map && hooks_is_plt_entry(found))
        found = *hook->real && hooks_agent_path ? *hook->real : definition_in_a_library(hook->name);
    return found == hook->ours ? NULL : found;
}

/* The last thing that dlopen runs. */
__attribute__((constructor)) static void tell_that_it_is_loaded(void)
{
    loader_count_remote_call();
}
