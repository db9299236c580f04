/* This process's membership of a recording. */
#ifndef PLUGPROF_AGENT_TRANSPORT_LINK_H
#define PLUGPROF_AGENT_TRANSPORT_LINK_H

#include "agent/os/system.h"
#include "wire/session.h"
#include "wire/socket.h"

typedef struct {
    Session *session; /* once set, it stays mapped at this address */
    _Atomic bool joined;
    bool is_prepared;               /* the hooks are resolved, so joining allocates nothing */
    _Atomic bool wants_allocations; /* false while no library that --plugin names is loaded */
    bool runs_windows;              /* it is a process of Wine's */
    bool tsc;
    _Atomic clockid_t clock;
    bool nested_pids; /* the recorder sees other pids than we do */
    uint32_t features;
    uint32_t key;
    uid_t user; /* whose session it is */
    uint32_t generations;
    uint64_t heap_sample;
    uint64_t sample_period;        /* in nanoseconds; 0 if the agent takes no samples */
    _Atomic uint32_t failed_waits; /* each may have cost an event */
    char socket_name[SOCKET_NAME_SIZE];
} Link;

/* The kernel zeroes this page in the child of any fork, also one that runs no atfork handlers. */
typedef struct {
    _Alignas(MAX_PAGE_BYTES) _Atomic uint32_t generation; /* a thread of another must attach anew */
    _Atomic bool locked;
    _Atomic bool timers_locked;
    bool has_timers; /* those in the agent's table are this process's, and not its parent's */
    pid_t pid;
    const void *_Atomic guard_holder; /* the thread that has locked the guard arena */
    _Atomic int guard_service;        /* whether the recorder serves that arena in this process */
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

/* Whether the latest recorder is still there. */
static inline bool link_has_recorder(void)
{
    return agent_link.session->recorder.word & FUTEX_TID_MASK;
}

/* In nanoseconds. */
static inline uint64_t link_read_clock(void)
{
    return wire_stamp_of(false, agent_link.clock, false);
}

/* Where the exact clock takes a system call that the host's filters forbid, changes to the coarse
 * one, which never does, and has the recorder say so. */
void link_choose_clock(void);

/* Once, before anything else here. */
void link_init(void);
/* In the child of a fork. */
void link_note_pid(void);
/* In the child of a vfork, its parent's. */
pid_t link_pid(void);

/* Has the recorder say that something was not seen. */
void link_note_missed(MissedKind kind);

/* Serialises joining, and the opening of channels. Safe across fork. Block signals meanwhile. */
void link_lock(void);
void link_unlock(void);

/* Joins the recorder at `socket_name`, and leaves any other. The caller holds the lock. */
bool link_join(const char *socket_name, bool has_timers);
/* Moves to the session of the user that the process has become, or stays if that fails. The caller
 * holds the lock, and no other thread may have a channel. */
bool link_change_user(uid_t user);
/* Has every thread attach anew. */
void link_renew(void);
/* Goes dormant. */
void link_leave(void);
/* The same, and gives the session's mapping back. No other thread may be inside the agent. */
void link_unmap(void);
void link_want_allocations(bool wanted);
/* Acts on the recorder's answer to REQUEST_SYNC. */
void link_take_sync_answer(uint64_t answer);

/* False, after going dormant, if the recorder has finished or died. */
bool link_check(void);
/* Wakes the recorder. Changes errno. */
void link_ring(void);
/* Sleeps until `word`, which belongs to the session of `generation`, is no longer `value`. False if
 * that session is over, or if its recorder makes no progress; it then fails at once, until the
 * recorder moves again. Changes errno. */
bool link_wait(uint32_t generation, _Atomic uint32_t *word, uint32_t value);

#endif
