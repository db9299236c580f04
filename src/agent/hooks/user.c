/* A process that has become another user moves to that user's shared memory, so that it can no
 * longer write the rings of the one that it was. Where a move could harm it or lose events, it
 * stays.
 */
#include "agent/core/slots.h"
#include "agent/hooks/hooks.h"

static void follow_user(uid_t user)
{
    KEEP_ERRNO();

    /* The pids differ in the child of a vfork, whose mappings are its parent's. */
    if (!agent_link.joined || user == agent_link.user || self.busy || seccomp_has_filters() ||
        wiped_on_fork.pid != system_pid())
        return;

    BLOCK_SIGNALS();
    if (!thread_enter()) /* in the child of a fork, this gets the process its key */
        return;
    link_lock();
    if (agent_link.joined && slots_are_all_mine() && link_change_user(user))
        slots_abandon_channels();
    link_unlock();
    NOTIFY(timer_wanted);
    thread_leave();
}

/* `user` is what the call makes all of the process's ids, or -1. */
static int after_call(int result, uid_t user)
{
    if (result == 0 && user != (uid_t)-1)
        follow_user(user);
    return result;
}

INTERPOSE(int, setuid, (uid_t user))
{
    return after_call(REAL(setuid)(user), user);
}

INTERPOSE(int, setreuid, (uid_t real, uid_t effective))
{
    return after_call(REAL(setreuid)(real, effective), real == effective ? real : (uid_t)-1);
}

INTERPOSE(int, setresuid, (uid_t real, uid_t effective, uid_t saved))
{
    return after_call(REAL(setresuid)(real, effective, saved),
                      real == effective && real == saved ? real : (uid_t)-1);
}
