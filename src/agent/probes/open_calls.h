/* Carries a handler's values from a call's entry to its return. General registers only, no lock.
 *
 * The key is the stack address of the return address, and it keeps its entry for good. One thread
 * at a time runs at such an address, even if a fiber moves. So a call takes nothing and gives
 * nothing back, and none can crowd out another. */
#ifndef PLUGPROF_AGENT_PROBES_OPEN_CALLS_H
#define PLUGPROF_AGENT_PROBES_OPEN_CALLS_H

#include "agent/probes/handler.h"

enum { OPEN_CALL_BITS = 16 }; /* of the first table; each further one has two more */

typedef struct {
    /* 0 if vacant. Inverted, or the search for leaks would take it for a pointer into a stack. */
    _Alignas(CACHE_LINE) _Atomic uintptr_t inverted_key;
    uint16_t thunk; /* NO_THUNK once the call has returned */
    uint8_t kind;
    uint8_t tail_calls; /* that share this call's return */
    uint64_t saved[PROBE_SAVED_WORDS];
} OpenCall;

extern OpenCall open_calls[1 << OPEN_CALL_BITS] __attribute__((visibility("hidden")));

/* The frames of one page of a stack stay close together, which touches few pages here. */
static inline uint32_t open_call_place(uintptr_t key, unsigned attempt, unsigned bits)
{
    const uint32_t page = (uint32_t)(key >> 12) + attempt * 0x632be5abu;

    return ((uint32_t)(key / sizeof key) + (page * 0x9e3779b1u >> (32 - bits))) % (1u << bits);
}

/* Where the entry usually is; NULL if it is not there. */
static inline OpenCall *open_call_at_first_place(uintptr_t key)
{
    OpenCall *call = &open_calls[open_call_place(key, 0, OPEN_CALL_BITS)];

    return atomic_load_explicit(&call->inverted_key, memory_order_relaxed) == ~key ? call : NULL;
}

/* NULL if the key has no entry. With `adds` it gets one, unless there is no memory for that. Past
 * tens of thousands of keys, adding one may map a table. Keeps errno. */
OpenCall *open_call_search(uintptr_t key, bool adds);

#endif
