#include "agent/probes/thunks.h"

_Atomic uintptr_t probe_return_addresses[2 * PROBE_THUNKS];
_Atomic uint8_t thunk_states[PROBE_THUNKS];
static _Atomic uintptr_t *const jumps = probe_return_addresses + PROBE_THUNKS;

static bool take_if_vacant(unsigned thunk, uintptr_t return_address, uintptr_t jump)
{
    if (jumps[thunk] || !atomic_compare_exchange_strong(&jumps[thunk], &(uintptr_t){ 0 }, jump))
        return false;
    probe_return_addresses[thunk] = return_address;
    return true;
}

static bool take_if_stale(unsigned thunk, uintptr_t return_address, uintptr_t jump)
{
    if (!atomic_compare_exchange_strong(&thunk_states[thunk], &(uint8_t){ THUNK_STALE },
                                        THUNK_CHANGING))
        return false;
    jumps[thunk] = jump;
    probe_return_addresses[thunk] = return_address;
    thunk_states[thunk] = THUNK_CURRENT;
    return true;
}

/* A stale thunk changes its address only when none is vacant. Until then the recorder can still
 * read it for events that came before the unload. */
unsigned thunk_take(uintptr_t return_address, uintptr_t jump)
{
    const unsigned found = thunk_find(return_address, jump);

    if (found != NO_THUNK)
        return found;
    for (unsigned i = 0; i < THUNK_PLACES; i++) {
        const unsigned thunk = thunk_place(return_address, jump, i);
        const bool is_same =
            probe_return_addresses[thunk] == return_address && jumps[thunk] == jump;

        if (is_same ? take_if_stale(thunk, return_address, jump)
                    : take_if_vacant(thunk, return_address, jump))
            return thunk;
    }
    for (unsigned i = 0; i < THUNK_PLACES; i++)
        if (take_if_stale(thunk_place(return_address, jump, i), return_address, jump))
            return thunk_place(return_address, jump, i);
    return NO_THUNK;
}

void thunks_note_unload(uintptr_t start, uintptr_t end)
{
    for (unsigned thunk = 0; thunk < PROBE_THUNKS; thunk++)
        if (probe_return_addresses[thunk] - start < end - start)
            atomic_compare_exchange_strong(&thunk_states[thunk], &(uint8_t){ THUNK_CURRENT },
                                           THUNK_STALE);
}
