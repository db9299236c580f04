/* The memory that a recorder shares with the agents of one user: one Session, then a Channel for
 * each thread. The layout is the same for 32 and 64 bit.
 *
 * A host can scribble on all of it. So each side keeps the positions that matter to itself, and
 * only publishes copies here. */
#ifndef PLUGPROF_WIRE_SESSION_H
#define PLUGPROF_WIRE_SESSION_H

#include <linux/futex.h>
#include <stdatomic.h>
#include <stddef.h>
#include <time.h>

#include "arch/native.h"
#include "wire/deaths.h"
#include "wire/events.h"

enum {
    MAX_CHANNELS = 8192, /* threads that have used the heap and are alive, in a user's processes */
    MAX_SAMPLE_SLOTS = 128,
    RING_SIZE = 256 << 10,
    CACHE_LINE = 64,
};

typedef enum { SYNC_JOINED, SYNC_LOADED, SYNC_UNLOADED } SyncCause;
typedef enum { SYNC_WANTS_ALLOCATIONS = 1 << 0, SYNC_RUNS_WINDOWS = 1 << 1 } SyncAnswer;

enum { REQUEST_VALUES = 4, MAX_RULE_HINTS = 128 };

/* A rule and a stretch of code that it holds for. */
typedef struct {
    WireU64 range; /* the start in the low 48 bits, the size above */
    WireU64 rule;  /* a PackedRule */
} RuleSpan;

static inline RuleSpan rule_span(uint64_t start, uint16_t size, uint64_t rule)
{
    return (RuleSpan){ start << 16 >> 16 | (uint64_t)size << 48, rule };
}

static inline uint64_t rule_span_start(RuleSpan span)
{
    return span.range << 16 >> 16;
}

static inline uint64_t rule_span_size(RuleSpan span)
{
    return span.range >> 48;
}

/* With the answer to REQUEST_RULE: that rule's span, then those of the same module that earlier
 * loads of it needed. */
typedef struct {
    WireU64 count;
    RuleSpan spans[MAX_RULE_HINTS];
} RuleHints;

/* One writer, a thread of the host, and one reader, the recorder. */
typedef struct {
    uint32_t process;       /* the key that the recorder gave */
    int32_t tid;            /* as the host sees it */
    _Atomic uint32_t epoch; /* the recorder raises it to have all stacks sent anew */
    _Atomic uint32_t dropped;

    /* The agent releases `asked`, after the request; the recorder releases `answered`, a futex,
     * with the same number, after the answer. */
    _Alignas(CACHE_LINE) _Atomic uint32_t asked;
    _Atomic uint32_t answered;
    uint32_t request;
    WireU64 values[REQUEST_VALUES];
    WireU64 answer;

    /* Bytes written and bytes read, both modulo 2^32. The release of `head` pairs with the acquire
     * in ring_reader_begin(), and that of `tail`, a futex, with the one in channel_make_room(). */
    _Alignas(CACHE_LINE) _Atomic uint32_t head;
    _Alignas(CACHE_LINE) _Atomic uint32_t tail;
    _Atomic uint32_t writer_waits;

    /* An event that starts near the end runs on past it, so that none is ever split. */
    _Alignas(CACHE_LINE) uint8_t ring[RING_SIZE + EVENT_MAX_SIZE];

    RuleHints hints;
} Channel;

/* What an agent went without, to keep its host safe. The recorder makes a blind spot of each. */
typedef enum {
    MISSED_EVENTS,         /* of threads that have no channel */
    MISSED_IN_HANDLERS,    /* signal handlers were nested too deeply inside hooks */
    MISSED_BY_JUMP,        /* a signal handler jumped out of a hook */
    MISSED_SYSTEM_CALL,    /* the host's seccomp filter forbids one that the agent needs */
    MISSED_AFTER_LOCKDOWN, /* the host entered strict seccomp, or forbade the cycle counter */
    MISSED_UNREACHABLE,    /* a program was run from where the agent's file cannot be read */
    MISSED_SANDBOXED,      /* a program was run under a filter that would kill its agent */
    MISSED_SAMPLES,        /* no slot was free */
    MISSED_TIMER,          /* a thread could not get a timer, or a stack for its handler */
    MISSED_TIMER_STACK,    /* a thread's alternate stack is not fit for the handler */
    MISSED_TIMER_FILTER,   /* the host's seccomp filter forbids the handler's calls */
    MISSED_TIMER_SIGNAL,   /* the host has set an action for the timers' signal */
    MISSED_TIMER_RIVAL,    /* a host with threads has a CPU timer of its own */
    MISSED_TAIL_CALLS,     /* their caller may read its return address */
    MISSED_GUARD,          /* a process could not have guard pages */
    MISSED_GUARD_BUDGET,   /* a block went without one */
    MISSED_KIND_COUNT
} MissedKind;

typedef struct {
    /* Set before any agent joins. */
    uint32_t features; /* WIRE_ flags */
    WireU64 heap_sample;
    uint32_t slot_count; /* how many channels serve as slots: see wire/samples.h */
    _Atomic uint32_t paused, samples_paused;
    /* Set for good before a second channel's first event. Until then events need no order. */
    _Atomic uint32_t needs_stamps;

    /* A robust mutex that the recorder holds: the kernel clears its owner if the recorder dies. */
    _Alignas(CACHE_LINE) union {
        _Atomic uint32_t word;
        char mutex[CACHE_LINE];
    } recorder;

    _Alignas(CACHE_LINE) _Atomic uint32_t doorbell; /* a futex; 1 once it has been rung */
    _Atomic uint32_t heartbeat;                     /* changes while the recorder makes progress */
    _Atomic uint32_t ring_filling;                  /* some ring is half full */
    _Atomic uint32_t wants_channel;                 /* a thread has found none free */
    _Atomic uint32_t sweeps; /* a futex; it rises when that has been seen to */
    _Atomic uint32_t missed[MISSED_KIND_COUNT];
    _Atomic uint32_t refused_call; /* the number of the latest MISSED_SYSTEM_CALL */

    /* A bit for each channel. An agent sets `taken`, fills the channel in, then sets `calling`, as
     * it does for each request. The recorder clears `taken` when the thread has ended. */
    _Atomic uint32_t taken[MAX_CHANNELS / 32];
    _Atomic uint32_t calling[MAX_CHANNELS / 32];

    _Atomic uint32_t slot_owners[MAX_SAMPLE_SLOTS];
    DeathNotice deaths[DEATH_NOTICES];
} Session;

enum {
    WIRE_TSC = 1 << 0,        /* the CPUs' cycle counters agree */
    WIRE_CLOCK_CALL = 1 << 1, /* reading CLOCK_MONOTONIC is a system call */
    WIRE_PROBES = 1 << 2,
    WIRE_NO_PATCH = 1 << 3,
    WIRE_LAST_HANDLER = 1 << 4, /* no tracer sees crashes, so the agent is to tell of them */
    WIRE_GUARD = 1 << 5,
};

enum {
    SESSION_SIZE = MAX_PAGE_BYTES,
    CHANNEL_SIZE = (sizeof(Channel) + MAX_PAGE_BYTES - 1) / MAX_PAGE_BYTES * MAX_PAGE_BYTES,
};

_Static_assert(sizeof(Session) == 3456 && offsetof(Channel, ring) == 256, "one layout for all");
_Static_assert(sizeof(Session) <= SESSION_SIZE, "it ends before the first channel");

static inline size_t channel_offset(unsigned index)
{
    return SESSION_SIZE + (size_t)index * CHANNEL_SIZE;
}

/* A free is stamped and published before the real call, an allocation after it. So whenever two
 * events concern one address, the earlier is published before the later is stamped, and a reader
 * that takes a stamp first and then reads only older events sees them in order. `is_alone`: the
 * process has only ever had one thread. */
static inline uint64_t wire_stamp_of(bool tsc, clockid_t clock, bool is_alone)
{
    struct timespec now;

    if (__builtin_expect(tsc, 1)) {
        /* Unfenced, the counter may be read before a load that another thread's store feeds. */
        if (!is_alone)
            arch_order_counter();
        return arch_read_stamp();
    }
    clock_gettime(clock, &now);
    return (uint64_t)now.tv_sec * 1000000000 + (uint64_t)now.tv_nsec;
}

static inline uint64_t wire_stamp(bool tsc)
{
    return wire_stamp_of(tsc, CLOCK_MONOTONIC, false);
}

#endif
