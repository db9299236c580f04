/* Has the file complete by the time the host's parent sees it exit. The checking agent goes
 * without: its recorder is that parent. */
#include <stdlib.h>

#include "agent/api/client.h"
#include "agent/hooks/hooks.h"
#include "agent/hooks/last_handler.h"
#include "agent/os/system.h"

static void leave_at_exit(int status, void *data)
{
    (void)data;
    client_exit(status);
}

/* Registered this early, the handler runs after the destructors of every library. */
__attribute__((constructor)) static void watch_for_exit(void)
{
    on_exit(leave_at_exit, NULL);
}

/* Some shells run no exit handlers. */
static void (*real_exit)(int);

EXPORT void _exit(int status)
{
    last_handler_await_death();
    client_exit(status);
    if (real_exit)
        real_exit(status);
    for (;;)
        system_call(SYS_exit_group, status);
}
HOOK("_exit", _exit, real_exit);

EXPORT void _Exit(int status)
{
    _exit(status);
}
