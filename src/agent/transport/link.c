#include "agent/transport/link.h"

#include <fcntl.h>
#include <pthread.h>
#include <sched.h>

#include "agent/os/timed_wait.h"
#include "agent/transport/socket.h"

enum {
    WAITS_UNTIL_STALLED = 30, /* with no heartbeat */
    WAITS_AT_MOST = 600,
    JOIN_SECONDS = 5,
};

Link agent_link;
WipedOnFork wiped_on_fork;

/* The heartbeat at which the recorder was last given up on, plus one. */
static _Atomic uint32_t stalled_at;

/* Asked later, getpid() might answer for a vfork child that is borrowing this memory. */
static void note_pid(void)
{
    wiped_on_fork.pid = getpid();
}

void link_init(void)
{
    system_advise(&wiped_on_fork, sizeof wiped_on_fork, MADV_WIPEONFORK);
    note_pid();
    pthread_atfork(NULL, NULL, note_pid);
}

void link_lock(void)
{
    const long delay[2] = { 0, 100000 };

    while (atomic_exchange(&wiped_on_fork.locked, true))
        syscall(SYS_nanosleep, delay, NULL);
}

void link_unlock(void)
{
    atomic_store(&wiped_on_fork.locked, false);
}

void link_renew(void)
{
    atomic_store(&wiped_on_fork.generation, ++agent_link.generations);
}

/* Over an earlier session, if there was one: another thread may still be looking at it. */
static bool map_session(int shared)
{
    Session *old = agent_link.session;
    Session *session = system_map(old, SESSION_SIZE, MAP_SHARED | (old ? MAP_FIXED : 0), shared);

    if (!session)
        return false;
    system_advise(session, SESSION_SIZE, MADV_DONTDUMP);
    agent_link.session = session;
    agent_link.features = session->features;
    agent_link.tsc = session->features & WIRE_TSC;
    agent_link.heap_sample = session->heap_sample;
    return true;
}

bool link_join(const char *socket_name)
{
    static ControlMessage message; /* too large for a tiny stack */
    /* Opened by us, it works where the recorder may not trace us, and after we turn undumpable. */
    const int memory = (int)syscall(SYS_open, "/proc/self/mem", O_CLOEXEC | O_LARGEFILE);
    int shared;

    agent_link.joined = false;
    message = (ControlMessage){ .code = CONTROL_JOIN, .values = { (uint64_t)getpid() } };
    const bool joined = control_socket_call(socket_name, &message, memory, JOIN_SECONDS, &shared) &&
                        message.code == 0 && map_session(shared);
    system_close(memory);
    system_close(shared);
    if (!joined)
        return false;

    memmove(agent_link.socket_name, socket_name, strnlen(socket_name, SOCKET_NAME_SIZE - 1) + 1);
    agent_link.key = (uint32_t)message.values[0];
    agent_link.nested_pids = message.values[1];
    agent_link.wants_allocations = false;
    stalled_at = 0;
    link_renew();
    agent_link.joined = true;
    return true;
}

void link_leave(void)
{
    uint32_t mode = agent_mode();

    agent_link.joined = false;
    link_renew();
    /* AGENT_UNDECIDED means that the next recorder has activated the agent. */
    if (mode != AGENT_UNDECIDED)
        atomic_compare_exchange_strong(&agent_switch.mode, &mode, AGENT_FORWARDS);
}

void link_unmap(void)
{
    link_leave();
    if (agent_link.session)
        system_unmap(agent_link.session, SESSION_SIZE);
    agent_link.session = NULL;
}

void link_want_allocations(bool wanted)
{
    agent_link.wants_allocations = wanted;
    /* Once on, the hooks stay on: what was recorded has yet to be freed. */
    if (wanted)
        agent_switch.mode = agent_link.heap_sample ? AGENT_SAMPLES : AGENT_RECORDS;
}

bool link_check(void)
{
    if (agent_link.session->recorder.word & FUTEX_TID_MASK)
        return true;
    link_leave();
    return false;
}

bool link_wait(_Atomic uint32_t *word, uint32_t value)
{
    const Session *session = agent_link.session;
    uint32_t heartbeat = session->heartbeat;
    TimedWait wait = { 0 };

    for (unsigned waits = 0, idle = 0; waits < WAITS_AT_MOST;) {
        if (*word != value)
            return true;
        if (!link_check() || stalled_at == heartbeat + 1) {
            agent_link.failed_waits++;
            return false;
        }
        if (wire_wait(word, value, TIMED_WAIT_MS) || !timed_wait_elapsed(&wait, errno == ETIMEDOUT))
            continue;
        waits++;
        idle = session->heartbeat == heartbeat ? idle + 1 : 0;
        heartbeat = session->heartbeat;
        if (idle == WAITS_UNTIL_STALLED)
            stalled_at = heartbeat + 1;
    }
    agent_link.session->dropped++;
    link_leave();
    return false;
}
