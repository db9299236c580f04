#include "agent/calls/counters.h"

#include "agent/transport/socket.h"

enum { PLACES = 64, ANSWER_SECONDS = 5 };

__thread CallingThread calling_thread;
CallTable *call_table;

bool counters_map_table(void)
{
    static ControlMessage message; /* too large for a tiny stack */
    static char mapped_for[SOCKET_NAME_SIZE];
    CallTable *table = NULL;
    int fd;

    if (call_table && strcmp(mapped_for, agent_link.socket_name) == 0)
        return true;
    message.code = CONTROL_CALL_TABLE;
    if (control_socket_call(agent_link.socket_name, &message, -1, ANSWER_SECONDS, &fd) &&
        message.code == 0)
        table =
            system_map(call_table, sizeof *table, MAP_SHARED | (call_table ? MAP_FIXED : 0), fd);
    system_close(fd);
    if (!table)
        return false;
    system_advise(table, sizeof *table, MADV_DONTDUMP);
    memcpy(mapped_for, agent_link.socket_name, sizeof mapped_for);
    call_table = table;
    calling_thread.pid = 0; /* its token was the earlier table's */
    return true;
}

static void take_over(unsigned place, uint32_t function)
{
    CallCounters *counters = &call_table->counters[place];

    counters->process = wiped_on_fork.generation ? agent_link.key : 0;
    counters->pid = calling_thread.pid;
    counters->tid = wiped_on_fork.pid ? system_cached_tid() : system_tid();
    atomic_store_explicit(&call_table->owners[place].function, function, memory_order_release);
}

/* A thread may come to own two sets for one function. The recorder adds them up. */
CallCounters *counters_search(uint32_t function)
{
    /* Only a fork that bypasses libc leaves the pid unknown. */
    const pid_t pid = link_pid();

    if (calling_thread.pid != pid) {
        calling_thread.token = ++call_table->threads ?: ++call_table->threads;
        calling_thread.pid = pid;
    }

    const uint32_t token = calling_thread.token;
    const unsigned first = counters_first_place(function);

    for (unsigned i = 0; i < PLACES; i++) {
        const unsigned place = (first + i) % CALL_COUNTERS;
        CallOwner *owner = &call_table->owners[place];
        uint32_t thread = owner->thread;

        if (!thread && atomic_compare_exchange_strong(&owner->thread, &thread, token))
            take_over(place, function);
        else if (thread != token || owner->function != function)
            continue;
        return &call_table->counters[place];
    }
    return NULL;
}

/* 0 once the recorder has read the call. */
static uint64_t unread_duration(const CallCounters *counters, unsigned place)
{
    const SlowCall *call = &counters->slowest[place];

    return call->version == counters->collected[place] ? 0 : call->duration;
}

static unsigned find_fastest(const CallCounters *counters)
{
    uint64_t least = UINT64_MAX;
    unsigned fastest = 0;

    for (unsigned place = 0; least && place < CALL_SLOWEST; place++) {
        const uint64_t duration = unread_duration(counters, place);

        if (duration < least) {
            least = duration;
            fastest = place;
        }
    }
    return fastest;
}

void counters_keep_slow_call(CallCounters *counters, uint64_t start, uint64_t duration,
                             uint32_t allocations, uint64_t allocated_bytes)
{
    SlowCall *call = &counters->slowest[find_fastest(counters)];
    const uint32_t version = call->version | 1;

    atomic_store_explicit(&call->version, version, memory_order_relaxed);
    atomic_thread_fence(memory_order_release);
    call->start = start;
    call->duration = duration;
    call->allocations = allocations;
    call->allocated_bytes = allocated_bytes;
    /* Pairs with the acquire in the recorder's read_slow_call(). */
    atomic_store_explicit(&call->version, version + 1, memory_order_release);

    const uint64_t least = unread_duration(counters, find_fastest(counters));
    counters->floor = least > counters->lowest_floor ? least : counters->lowest_floor;
}
