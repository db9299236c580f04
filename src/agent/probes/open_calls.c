#include "agent/probes/open_calls.h"

enum {
    PLACES = 8, /* that a key may take in each table */
    TABLES = sizeof(uintptr_t) == 8 ? 5 : 3,
};

OpenCall open_calls[1 << OPEN_CALL_BITS];
static OpenCall *_Atomic tables[TABLES] = { open_calls };

static unsigned bits_of(size_t table)
{
    return OPEN_CALL_BITS + 2 * (unsigned)table;
}

static void map_table(OpenCall *_Atomic *table)
{
    KEEP_ERRNO();
    const size_t size = sizeof(OpenCall) << bits_of((size_t)(table - tables));
    OpenCall *memory = system_map(NULL, size, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1);

    if (memory && !atomic_compare_exchange_strong(table, &(OpenCall *){ NULL }, memory))
        system_unmap(memory, size);
}

/* No entry becomes vacant again, so a key lies before the first vacant one of its places. */
OpenCall *open_call_search(uintptr_t key, bool adds)
{
    for (size_t number = 0; number < TABLES; number++) {
        if (!tables[number] && adds)
            probe_call_saving_vectors((const void *)&tables[number], NULL, NULL,
                                      (void (*)(void))map_table);

        OpenCall *table = tables[number];
        for (unsigned i = 0; table && i < PLACES; i++) {
            OpenCall *call = &table[open_call_place(key, i, bits_of(number))];
            uintptr_t found = atomic_load_explicit(&call->inverted_key, memory_order_relaxed);

            if (!found && !adds)
                return NULL;
            if (found == ~key ||
                (!found && atomic_compare_exchange_strong(&call->inverted_key, &found, ~key)))
                return call;
        }
    }
    return NULL;
}
