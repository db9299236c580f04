/* The calling thread's counters in the table of timed calls. Once the table is mapped, nothing here
 * takes a lock, makes a system call or changes errno. */
#ifndef PLUGPROF_AGENT_CALLS_COUNTERS_H
#define PLUGPROF_AGENT_CALLS_COUNTERS_H

#include "agent/transport/link.h"
#include "wire/calls.h"

typedef struct {
    pid_t pid;      /* for which `token` was taken; the child of a fork needs its own */
    uint32_t token; /* marks the thread's counters */
    uint32_t allocations;
    uint64_t allocated_bytes;
} CallingThread;

#pragma GCC visibility push(hidden)
extern __thread CallingThread calling_thread __attribute__((tls_model("initial-exec")));
extern CallTable *call_table;
#pragma GCC visibility pop

/* Asks the recorder for the table, unless it is mapped already. Changes errno. */
bool counters_map_table(void);

/* Where the calling thread's usually are. */
static inline unsigned counters_first_place(uint32_t function)
{
    return ((calling_thread.token * 0x9e3779b1u + function) * 0x85ebca6bu >> 16) % CALL_COUNTERS;
}

CallCounters *counters_search(uint32_t function);

/* Whether the calling thread's counters for `function` are at `place`. */
static inline __attribute__((always_inline)) bool counters_are_at(unsigned place, uint32_t function)
{
    const CallOwner *owner = &call_table->owners[place];

    return owner->function == function && owner->thread == calling_thread.token &&
           calling_thread.pid == wiped_on_fork.pid;
}

/* NULL if the table is full. */
static inline CallCounters *counters_find(uint32_t function)
{
    const unsigned place = counters_first_place(function);

    return LIKELY(counters_are_at(place, function)) ? &call_table->counters[place]
                                                    : counters_search(function);
}

/* Has the call replace the fastest of the slowest. */
void counters_keep_slow_call(CallCounters *counters, uint64_t start, uint64_t duration,
                             uint32_t allocations, uint64_t allocated_bytes);

#endif
