#include "agent/api/preloaded.h"

#include <stdlib.h>

#include "agent/api/client.h"
#include "agent/api/reason.h"
#include "agent/api/variant.h"
#include "agent/hooks/hooks.h"
#include "agent/hooks/malloc.h"

static bool is_behind; /* another malloc */

void preloaded_prepare(void)
{
    const char *output = secure_getenv(OUTPUT_VARIABLE);

    for (const Hook *hook = hooks_begin; hook < hooks_end; hook++)
        if (hook->real == (void **)&real_heap.malloc)
            is_behind = !hook_is_in_front(hook);
    if (output && *output)
        client_expect_exit();
}

void preloaded_record_run(void)
{
    const char *output = secure_getenv(OUTPUT_VARIABLE);
    PlugprofError error = { "" };

    if (!output || !*output)
        return;

    /* Programs that the host runs join this recording, as under `record`. If there is none, a name
     * that nobody answers to keeps each of them from failing in the same way. */
    const bool started = launch_recorder(&(Launch){ PURPOSE_RUN }, &error) == 0;
    setenv(SOCKET_VARIABLE, started ? agent_link.socket_name : "plugprof.none", true);
    reason_print(&error);
}

bool variant_enter(void)
{
    return true;
}

void variant_leave(void)
{
}

const char *variant_why_no_heap(bool certain)
{
    if (hooks_are_behind_libc)
        return "no heap data: plugprof was loaded behind the host's allocator. Start the host with "
               "LD_PRELOAD=$(plugprof path agent)";
    if (certain && is_behind)
        return "allocations may be missed: the host has a malloc in front of the agent's. Use a "
               "build of it with the system's, and put the agent first in LD_PRELOAD";
    return NULL;
}
