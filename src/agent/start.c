#include "agent/start.h"

#include <stdlib.h>

#include "agent/hooks/hooks.h"
#include "agent/thread.h"

static void join(const char *door)
{
    Thread *thread = link_join(door) ? thread_open() : NULL;
    uint64_t wanted = 0;

    if (thread &&
        channel_ask(&thread->channel, &(Request){ REQUEST_SYNC, { SYNC_JOINED } }, &wanted))
        link_want_allocations(wanted);
}

void agent_start(void)
{
    static bool prepared, has_looked;

    link_lock();
    if (!prepared) {
        hooks_resolve();
        link_init();
        walker_note_initial_thread();
        prepared = true;
    }
    /* Code in a program's preinit_array runs before libc has set `environ`. */
    if (agent_mode() == AGENT_UNDECIDED && (environ || has_looked)) {
        const char *door = has_looked ? agent_switch.door : secure_getenv(DOOR_VARIABLE);
        uint32_t undecided = AGENT_UNDECIDED;

        has_looked = true;
        if (agent_link.joined && link_check())
            link_want_allocations(agent_link.wants_allocations); /* one recording at a time */
        else if (door && *door)
            join(door);
        atomic_compare_exchange_strong(&agent_switch.mode, &undecided, AGENT_FORWARDS);
    }
    link_unlock();
}

__attribute__((constructor)) static void start_with_the_host(void)
{
    if (thread_enter())
        thread_leave();
}
