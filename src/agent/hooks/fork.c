/* _Fork() is the fork that is meant for signal handlers, and it runs no atfork handlers. */
#include "agent/core/thread.h"
#include "agent/hooks/hooks.h"

INTERPOSE(pid_t, _Fork, (void))
{
    thread_before_fork();

    const pid_t child = REAL(_Fork)();
    if (child)
        thread_after_fork_in_parent();
    else
        thread_after_fork_in_child();
    return child;
}
