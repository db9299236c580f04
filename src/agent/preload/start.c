#include <stdlib.h>

#include "agent/api/preloaded.h"
#include "agent/core/thread.h"
#include "agent/hooks/hooks.h"
#include "agent/hooks/modules.h"

LISTEN(void, agent_starting, (void))
{
    static bool has_looked;

    link_lock();
    if (!agent_link.is_prepared) {
        hooks_resolve();
        thread_init();
        modules_init();
        if (!hooks_are_injected())
            walker_note_initial_thread();
        preloaded_prepare();
        agent_link.is_prepared = true;
        has_looked = hooks_are_injected();
    }
    /* Code in a program's preinit_array runs before libc has set `environ`. */
    if (agent_mode() == AGENT_UNDECIDED && (environ || has_looked)) {
        const bool is_activated = has_looked;
        const char *socket_name =
            is_activated ? agent_switch.socket_name : secure_getenv(SOCKET_VARIABLE);
        uint32_t undecided = AGENT_UNDECIDED;

        has_looked = true;
        if (!glibc_is_at_least("2.28"))
            hooks_are_behind_libc = true; /* only forwards */
        else if (agent_link.joined && link_check())
            link_want_allocations(agent_link.wants_allocations); /* one recording at a time */
        else if (socket_name && *socket_name)
            thread_join(socket_name);
        else if (!is_activated)
            preloaded_record_run();
        atomic_compare_exchange_strong(&agent_switch.mode, &undecided, AGENT_FORWARDS);
    }
    link_unlock();
}

__attribute__((constructor)) static void start_with_the_host(void)
{
    if (thread_enter())
        thread_leave();
}
