#include "agent/api/chosen.h"

static pid_t tids[MAX_CHOSEN_THREADS];
static unsigned count;

/* Drops `tid`, the threads that have ended, and after a fork the parent's. */
static void prune(pid_t tid)
{
    const pid_t pid = system_pid();

    for (unsigned i = count; i-- > 0;)
        if (tids[i] == tid || system_call(SYS_tgkill, pid, tids[i], 0) != 0)
            tids[i] = tids[--count];
}

static void tell(Thread *thread, pid_t tid, bool chosen)
{
    uint64_t answer;

    channel_ask(&thread->channel, &(Request){ REQUEST_CHOOSE_THREAD, { (uint64_t)tid, chosen } },
                &answer);
}

bool chosen_set(Thread *thread, bool chosen)
{
    const pid_t tid = system_tid();

    prune(tid);
    if (chosen && count == MAX_CHOSEN_THREADS)
        return false;
    if (chosen)
        tids[count++] = tid;
    if (thread)
        tell(thread, tid, chosen);
    return true;
}

void chosen_clear(Thread *thread)
{
    for (prune(0); count; count--)
        if (thread)
            tell(thread, tids[count - 1], false);
}

void chosen_restate(Thread *thread)
{
    prune(0);
    for (unsigned i = 0; i < count; i++)
        tell(thread, tids[i], true);
}
