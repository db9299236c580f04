#include "agent/transport/link.h"

#include <fcntl.h>
#include <sys/param.h>

#include "agent/os/timed_wait.h"
#include "agent/transport/socket.h"

enum {
    WAITS_UNTIL_STALLED = 30, /* with no heartbeat */
    WAITS_AT_MOST = 600,
    JOIN_SECONDS = 5,
};

Link agent_link = { .clock = CLOCK_MONOTONIC };
WipedOnFork wiped_on_fork;
AgentSwitch agent_switch;
EXPORT extern AgentSwitch plugprof_agent_switch __attribute__((alias("agent_switch")));

/* The heartbeat at which the recorder was last given up on, plus one. */
static _Atomic uint32_t stalled_at;

static ControlMessage message; /* too large for a tiny stack; used under the lock */

/* Asked later, the kernel might answer for a vfork child that is borrowing this memory. */
void link_note_pid(void)
{
    wiped_on_fork.pid = system_note_pid();
}

pid_t link_pid(void)
{
    return wiped_on_fork.pid ?: system_pid();
}

static void note_refusal(long number)
{
    if (agent_link.joined)
        agent_link.session->refused_call = (uint32_t)number;
    link_note_missed(MISSED_SYSTEM_CALL);
}

void link_init(void)
{
    system_advise(&wiped_on_fork, sizeof wiped_on_fork, MADV_WIPEONFORK);
    link_note_pid();
    system_on_refusal = note_refusal;
}

void link_note_missed(MissedKind kind)
{
    if (agent_link.joined)
        agent_link.session->missed[kind]++;
}

void link_choose_clock(void)
{
    const bool is_forbidden = agent_link.features & WIRE_CLOCK_CALL &&
                              !(system_permits(SYS_clock_gettime, CLOCK_MONOTONIC) &&
                                system_permits(SYS_GET_TIME, CLOCK_MONOTONIC));

    agent_link.clock = is_forbidden ? CLOCK_MONOTONIC_COARSE : CLOCK_MONOTONIC;
    if (is_forbidden)
        note_refusal(SYS_GET_TIME);
}

static bool try_lock(void)
{
    return !atomic_exchange(&wiped_on_fork.locked, true);
}

void link_lock(void)
{
    /* Thousands of threads may start at once, and their polling must leave the holder some CPU. */
    for (long microseconds = 50; !try_lock(); microseconds = MIN(2 * microseconds, 200000))
        system_sleep(microseconds);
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

bool link_join(const char *socket_name, bool has_timers)
{
    /* Opened by us, it works where the recorder may not trace us, and after we turn undumpable. */
    const int memory =
        (int)system_call(SYS_openat, AT_FDCWD, "/proc/self/mem", O_CLOEXEC | O_LARGEFILE);
    int shared;

    agent_link.joined = false;
    message =
        (ControlMessage){ .code = CONTROL_JOIN, .values = { (uint64_t)system_pid(), has_timers } };
    const bool joined = control_socket_call(socket_name, &message, memory, JOIN_SECONDS, &shared) &&
                        message.code == 0 && map_session(shared);
    system_close(memory);
    system_close(shared);
    if (!joined)
        return false;

    memmove(agent_link.socket_name, socket_name, strnlen(socket_name, SOCKET_NAME_SIZE - 1) + 1);
    agent_link.key = (uint32_t)message.values[0];
    agent_link.user = system_user();
    agent_link.nested_pids = message.values[1];
    agent_link.sample_period = message.values[2];
    agent_link.wants_allocations = false;
    stalled_at = 0;
    link_renew();
    agent_link.joined = true;
    link_choose_clock();
    return true;
}

bool link_change_user(uid_t user)
{
    int shared;

    message = (ControlMessage){ .code = CONTROL_CHANGE_USER };
    const bool moved =
        control_socket_call(agent_link.socket_name, &message, -1, JOIN_SECONDS, &shared) &&
        message.code == 0 && shared >= 0 && map_session(shared);
    system_close(shared);
    if (!moved)
        return false;
    agent_link.user = user;
    link_renew();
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

void link_take_sync_answer(uint64_t answer)
{
    if (answer & SYNC_RUNS_WINDOWS)
        agent_link.runs_windows = true;
    link_want_allocations(answer & SYNC_WANTS_ALLOCATIONS);
}

bool link_check(void)
{
    if (link_has_recorder())
        return true;

    BLOCK_SIGNALS();
    /* Under the lock, since another thread may be joining the next recorder. */
    if (try_lock()) {
        if (agent_link.joined && !link_has_recorder())
            link_leave();
        link_unlock();
    }
    return false;
}

void link_ring(void)
{
    _Atomic uint32_t *doorbell = &agent_link.session->doorbell;

    /* Without the call, the recorder still looks every few milliseconds. */
    if (atomic_exchange(doorbell, 1) != 1 && system_permits(SYS_futex, (long)doorbell, FUTEX_WAKE))
        system_call(SYS_futex, doorbell, FUTEX_WAKE, 1);
}

/* One wait of at most TIMED_WAIT_MS. Returns whether it used all of that. */
static bool sleep_on(_Atomic uint32_t *word, uint32_t value)
{
    const long timeout[2] = { 0, TIMED_WAIT_MS * 1000000L };

    /* The kernel resumes a timed wait that a stop has interrupted with restart_syscall. */
    if (system_permits(SYS_futex, (long)word, FUTEX_WAIT) && system_permits(SYS_restart_syscall))
        return system_call(SYS_futex, word, FUTEX_WAIT, value, timeout) < 0 && errno == ETIMEDOUT;
    system_sleep(100);
    return false;
}

bool link_wait(uint32_t generation, _Atomic uint32_t *word, uint32_t value)
{
    const Session *session = agent_link.session;
    uint32_t heartbeat = session->heartbeat;
    TimedWait wait = { 0 };

    for (unsigned waits = 0, idle = 0; waits < WAITS_AT_MOST;) {
        if (*word != value)
            return true;
        if (generation != wiped_on_fork.generation)
            return false;
        if (!link_check() || stalled_at == heartbeat + 1) {
            agent_link.failed_waits++;
            return false;
        }

        const bool timed_out = sleep_on(word, value);
        if (*word != value || !timed_wait_elapsed(&wait, timed_out))
            continue;
        waits++;
        idle = session->heartbeat == heartbeat ? idle + 1 : 0;
        heartbeat = session->heartbeat;
        if (idle == WAITS_UNTIL_STALLED)
            stalled_at = heartbeat + 1;
    }
    link_note_missed(MISSED_EVENTS);
    link_leave();
    return false;
}
