/* The allocation hooks of <gperftools/malloc_hook_c.h>, which malloc_hook.h calls inline. */
#include <stdatomic.h>

#include "agent/gperftools/export.h"
#include "agent/gperftools/observe.h"

#pragma weak plugprof_observe_heap /* the agent has it, and the linker does not see that */

/* As in gperftools, the last place is that of the Set functions. */
enum { LISTED = 7, PLACES };

typedef void *_Atomic HookList[PLACES];

static HookList new_hooks, delete_hooks;
static __thread bool is_in_hook;

static void run_new_hooks(const void *block, size_t size)
{
    if (is_in_hook)
        return;
    is_in_hook = true;
    for (size_t i = 0; i < PLACES; i++) {
        NewHook *hook = new_hooks[i];

        if (hook)
            hook(block, size);
    }
    is_in_hook = false;
}

static void run_delete_hooks(const void *block)
{
    for (size_t i = 0; block && i < PLACES; i++) {
        DeleteHook *hook = delete_hooks[i];

        if (hook)
            hook(block);
    }
}

static bool start_observing(void)
{
    if (plugprof_observe_heap)
        plugprof_observe_heap(run_new_hooks, run_delete_hooks);
    return plugprof_observe_heap != NULL;
}

static bool replace(HookList list, void *old, void *hook)
{
    for (size_t i = 0; old != hook && start_observing() && i < LISTED; i++)
        if (atomic_compare_exchange_strong(&list[i], &(void *){ old }, hook))
            return true;
    return false;
}

static void *set(HookList list, void *hook)
{
    start_observing();
    return atomic_exchange(&list[LISTED], hook);
}

/* clang-format off */
FORWARD(int, MallocHook_AddNewHook, (void *hook), replace(new_hooks, NULL, hook))
FORWARD(int, MallocHook_RemoveNewHook, (void *hook), replace(new_hooks, hook, NULL))
FORWARD(void *, MallocHook_SetNewHook, (void *hook), set(new_hooks, hook))
FORWARD(int, MallocHook_AddDeleteHook, (void *hook), replace(delete_hooks, NULL, hook))
FORWARD(int, MallocHook_RemoveDeleteHook, (void *hook), replace(delete_hooks, hook, NULL))
FORWARD(void *, MallocHook_SetDeleteHook, (void *hook), set(delete_hooks, hook))
/* clang-format on */
