/* A library that a plugin links. It has no hooks, joins only a recorder that it has started itself,
 * and can be unloaded without a trace. */
#include "agent/api/client.h"
#include "agent/api/variant.h"
#include "agent/core/slots.h"
#include "agent/core/thread.h"

/* Twice the number of threads inside, plus one once the library is unloaded. */
static _Atomic unsigned gate;

LISTEN(void, agent_starting, (void))
{
    link_lock();
    if (agent_mode() == AGENT_UNDECIDED) {
        thread_init();
        if (system_tid() == system_pid())
            walker_note_initial_thread();
        agent_switch.mode = AGENT_FORWARDS;
    }
    link_unlock();
}

bool variant_enter(void)
{
    if (!(atomic_fetch_add(&gate, 2) & 1))
        return true;
    variant_leave();
    return false;
}

void variant_leave(void)
{
    atomic_fetch_sub(&gate, 2);
}

const char *variant_why_no_heap(bool certain)
{
    (void)certain;
    return "no heap data: a linked library cannot see the host's allocations. Start the host with "
           "LD_PRELOAD=$(plugprof path agent)";
}

/* Here, where the loader's lock is held already. */
__attribute__((constructor)) static void load(void)
{
    glibc_find_newer_features();
}

/* At exit, other threads may still be inside; at dlclose none can be. */
__attribute__((destructor)) static void unload(void)
{
    client_unload();
    if (atomic_fetch_or(&gate, 1) == 0) {
        link_unmap();
        slots_unmap_all();
    }
}
