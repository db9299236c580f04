/* This process's membership of a recording. */
#ifndef PLUGPROF_AGENT_TRANSPORT_LINK_H
#define PLUGPROF_AGENT_TRANSPORT_LINK_H

#include "agent/os/system.h"
#include "wire/session.h"
#include "wire/socket.h"

typedef struct {
    Session *session; /* once set, it stays mapped at this address */
    _Atomic bool joined;
    _Atomic bool wants_allocations; /* false while no library that --plugin names is loaded */
    bool tsc;
    bool nested_pids; /* the recorder sees other pids than we do */
    uint32_t features;
    uint32_t key;
    uint32_t generations;
    uint64_t heap_sample;
    _Atomic uint32_t failed_waits; /* each may have cost an event */
    char socket_name[SOCKET_NAME_SIZE];
} Link;

/* The kernel zeroes this page in the child of any fork, also one that runs no atfork handlers. */
typedef struct {
    _Alignas(WIRE_PAGE) _Atomic uint32_t generation; /* a thread of another must attach anew */
    _Atomic bool locked;
    pid_t pid;
} WipedOnFork;

#pragma GCC visibility push(hidden)
extern Link agent_link;
extern WipedOnFork wiped_on_fork;
extern AgentSwitch agent_switch;
#pragma GCC visibility pop

static inline AgentMode agent_mode(void)
{
    return atomic_load_explicit(&agent_switch.mode, memory_order_relaxed);
}

/* Once, before anything else here. */
void link_init(void);

/* Serialises joining. Safe across fork. */
void link_lock(void);
void link_unlock(void);

/* Joins the recorder at `socket_name`, and leaves any other. The caller holds the lock. */
bool link_join(const char *socket_name);
/* Has every thread attach anew. */
void link_renew(void);
/* Goes dormant. */
void link_leave(void);
/* The same, and gives the session's mapping back. No other thread may be inside the agent. */
void link_unmap(void);
/* Acts on the recorder's answer to REQUEST_SYNC. */
void link_want_allocations(bool wanted);

/* False, after going dormant, if the recorder has finished or died. */
bool link_check(void);
/* Sleeps until `word` is no longer `value`. False if the recorder is gone or makes no progress;
 * from then on it fails at once, until the recorder moves again. Changes errno. */
bool link_wait(_Atomic uint32_t *word, uint32_t value);

#endif
