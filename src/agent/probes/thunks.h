/* The thunks that probed functions return to: one for each return address, and for each tail call
 * that is marked on the way to it. No lock, no system call, and general registers only. */
#ifndef PLUGPROF_AGENT_PROBES_THUNKS_H
#define PLUGPROF_AGENT_PROBES_THUNKS_H

#include <stdatomic.h>

#include "arch/probe_frame.h"

enum {
    NO_THUNK = PROBE_THUNKS,
    NO_JUMP = 1,        /* for a thunk that marks no tail call */
    THUNK_PLACES = 256, /* that one return address may take */
};

typedef enum {
    THUNK_CURRENT, /* or never taken */
    THUNK_STALE,   /* its return address was in a module that has been unloaded */
    THUNK_CHANGING,
} ThunkState;

extern _Atomic uint8_t thunk_states[PROBE_THUNKS] __attribute__((visibility("hidden")));

static inline uintptr_t thunk_at(uintptr_t address)
{
    return (address - (uintptr_t)probe_thunks) / PROBE_THUNK_SIZE;
}

static inline uintptr_t thunk_jump(uintptr_t thunk)
{
    return probe_return_addresses[PROBE_THUNKS + thunk];
}

static inline unsigned thunk_place(uintptr_t return_address, uintptr_t jump, unsigned attempt)
{
    return (((uint32_t)(return_address + jump) * 0x9e3779b1u >> 16) + attempt) % PROBE_THUNKS;
}

/* Where an unmarked one usually is; NO_THUNK if it is not there. */
static inline unsigned thunk_at_first_place(uintptr_t return_address)
{
    const unsigned thunk = thunk_place(return_address, NO_JUMP, 0);

    return thunk_states[thunk] == THUNK_CURRENT &&
                   probe_return_addresses[thunk] == return_address && thunk_jump(thunk) == NO_JUMP
               ? thunk
               : NO_THUNK;
}

/* NO_THUNK if the address has none. */
static inline unsigned thunk_find(uintptr_t return_address, uintptr_t jump)
{
    for (unsigned i = 0; i < THUNK_PLACES; i++) {
        const unsigned thunk = thunk_place(return_address, jump, i);

        if (thunk_states[thunk] != THUNK_CURRENT)
            continue;

        const uintptr_t found = probe_return_addresses[thunk];
        if (!found)
            break;
        if (found == return_address && thunk_jump(thunk) == jump)
            return thunk;
    }
    return NO_THUNK;
}

/* Finds one or takes one. NO_THUNK if there is no room. */
unsigned thunk_take(uintptr_t return_address, uintptr_t jump);
/* The module from `start` up to `end` has been unloaded, so nothing can return there. */
void thunks_note_unload(uintptr_t start, uintptr_t end);

#endif
