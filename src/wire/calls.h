/* The memory in which agents add up timed calls, and what else they tell the recorder of calls.
 *
 * A timed call sends no event, so it never waits, and any rate of calls takes the same memory. Each
 * pair of thread and function has counters of its own, which the recorder reads as they rise. One
 * table serves all processes. Times are in the units of wire_stamp(). */
#ifndef PLUGPROF_WIRE_CALLS_H
#define PLUGPROF_WIRE_CALLS_H

#include "wire/probes.h"
#include "wire/socket.h"

enum {
    CALL_COUNTERS = 4096,
    CALL_SLOWEST = 64, /* between two readings */
    /* 32 buckets for each power of two, so a bucket's middle is within 1/64 of its values. */
    CALL_BUCKET_BITS = 5,
    CALL_BUCKETS = 41 << CALL_BUCKET_BITS,
};

static inline unsigned call_bucket(uint64_t duration)
{
    const unsigned shift =
        (unsigned)(63 - __builtin_clzll(duration | 1 << CALL_BUCKET_BITS)) - CALL_BUCKET_BITS;
    const unsigned bucket = (shift << CALL_BUCKET_BITS) + (unsigned)(duration >> shift);

    return bucket < CALL_BUCKETS ? bucket : CALL_BUCKETS - 1;
}

static inline uint64_t call_bucket_middle(unsigned bucket)
{
    const unsigned octave = bucket >> CALL_BUCKET_BITS, shift = octave ? octave - 1 : 0;

    return ((uint64_t)(bucket - (shift << CALL_BUCKET_BITS)) << shift) + (UINT64_C(1) << shift) / 2;
}

#define CALL_BYTES_UNKNOWN UINT64_MAX

typedef struct {
    _Atomic uint32_t version; /* odd while the rest is being written */
    uint32_t allocations;
    WireU64 allocated_bytes;
    WireU64 start, duration;
} SlowCall;

typedef struct {
    WireU64 count;
    WireU64 buckets; /* the sum of theirs, which gives a mean that preemption hardly moves */
} ExaminedCalls;

typedef struct {
    uint32_t process;    /* the key; 0 in the child of a fork that has none yet */
    int32_t pid, tid;    /* as the host sees them */
    uint32_t unexamined; /* calls until the next one is examined for denormal numbers */
    WireU64 entered, total, overruns;
    ExaminedCalls examined[2]; /* without denormal numbers, and with */

    /* Only the recorder knows how long a call was preempted. So `slowest` has the longest calls
     * since it last read them, and it says how long a call must be to matter. */
    WireU64 floor;                    /* that a call must exceed to enter `slowest` */
    WireU64 lowest_floor;             /* the recorder writes this, `floor` and the next */
    uint32_t collected[CALL_SLOWEST]; /* the version of each that it has read */
    SlowCall slowest[CALL_SLOWEST];
    uint32_t buckets[CALL_BUCKETS]; /* modulo 2^32 */
} CallCounters;

/* An agent sets `thread`, fills the counters in and releases `function`. The recorder clears the
 * counters and then both of these when the thread has ended. */
typedef struct {
    _Atomic uint32_t thread; /* from CallTable.threads */
    _Atomic uint32_t function;
} CallOwner;

typedef enum {
    UNTIMED_NO_COUNTERS,    /* none were vacant */
    UNTIMED_MANAGED_CALLER, /* which may read the return address */
    UNTIMED_JUMP_TO_LOADER, /* which needs the real return address */
    UNTIMED_NO_ROOM,        /* for a thunk or an open call */
    UNTIMED_TOO_DEEP,       /* in Windows code */
    UNTIMED_CAUSE_COUNT
} UntimedCause;

typedef struct {
    WireU64 deadline; /* calls that take longer are overruns */
    _Alignas(CACHE_LINE) _Atomic uint32_t threads;
    _Atomic uint32_t untimed[UNTIMED_CAUSE_COUNT];
    _Alignas(CACHE_LINE) CallOwner owners[CALL_COUNTERS];
    CallCounters counters[CALL_COUNTERS];
} CallTable;

_Static_assert(sizeof(CallCounters) == 7640, "one layout for all");

typedef enum {
    CALL_TIMED = 1 << 0,
    CALL_FROM_OUTSIDE = 1 << 1, /* calls from the module itself are not */
    CALL_REALTIME = 1 << 2,
    CALL_MAY_BE_HOSTS = 1 << 3, /* a real-time function that is called from it takes the blame */
    CALL_STEP = 1 << 4,         /* never with CALL_REALTIME */
    CALL_FLAGS_END = 1 << 5,
} CallFlags;

/* A function that leads on to an audio plugin's process function. Arguments are numbered from 1. */
typedef struct {
    uint8_t number;
    /* The argument that leads on, if the function returns 0. With none, its result does. */
    uint8_t source;
    uint8_t key;          /* an argument that points to what was asked for, or 0 */
    uint8_t first_of_key; /* if not 0, calls whose key starts with another byte lead nowhere */
    bool is_at_entry;     /* the source leads on at once, so the return need not be seen */
} CallStep;

/* The data of a PROBE_CALL. */
typedef struct __attribute__((may_alias)) {
    uint32_t function; /* the recorder's number for it */
    uint8_t flags;     /* CallFlags */
    CallStep step;
    WireU64 own_start, own_size; /* the module */
} CallProbe;

/* Numbers in a NOTE_UNSAFE_CALL, beyond those of libc's functions. */
enum { UNSAFE_OTHER_MALLOC = 1 << 16, UNSAFE_OTHER_FREE };

/* The data of a PROBE_UNSAFE_CALL. Arguments are numbered from 1; 0 is none. */
typedef struct __attribute__((may_alias)) {
    uint32_t number;         /* for NOTE_UNSAFE_CALL; 0 if the call is not to be reported */
    uint8_t size_factors[2]; /* the arguments whose product is the size that it allocates */
    uint8_t harmless_if_0;   /* an argument */
    bool needs_return_address;
    WireU64 own_start, own_size; /* calls from this range have been seen at another probe */
} UnsafeProbe;

#endif
