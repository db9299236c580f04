#include "recorder/modules/probe_map.h"

#include "arch/native.h"
#include "recorder/os/procfs.h"
#include "wire/probes.h"

typedef struct {
    uint64_t start, end;
    GArray *stubs;
} StubArray;

struct ProbeMap {
    const Arch *arch;
    uint64_t thunks, return_addresses;
    uint64_t *known; /* what has been read of the agent's table; or NULL */
    GArray *arrays;  /* StubArray */
};

static void clear_array(void *array)
{
    g_array_unref(((StubArray *)array)->stubs);
}

ProbeMap *probe_map_new(const Arch *arch, uint64_t thunks, uint64_t return_addresses)
{
    ProbeMap *map = g_new(ProbeMap, 1);

    *map = (ProbeMap){ arch, thunks, return_addresses,
                       .arrays = g_array_new(false, false, sizeof(StubArray)) };
    g_array_set_clear_func(map->arrays, clear_array);
    return map;
}

/* `known` is not copied: it may hold thunks that the parent took after the fork. */
ProbeMap *probe_map_copy(const ProbeMap *map)
{
    ProbeMap *copy = probe_map_new(map->arch, map->thunks, map->return_addresses);

    for (guint i = 0; i < map->arrays->len; i++) {
        const StubArray *array = &g_array_index(map->arrays, StubArray, i);

        probe_map_add_stubs(copy, array->start, array->stubs);
    }
    return copy;
}

void probe_map_free(ProbeMap *map)
{
    g_array_unref(map->arrays);
    g_free(map->known);
    g_free(map);
}

void probe_map_add_stubs(ProbeMap *map, uint64_t start, GArray *stubs)
{
    const StubArray array = { start, start + stubs->len * sizeof(ProbePatch), g_array_ref(stubs) };

    g_array_append_val(map->arrays, array);
}

void probe_map_remove_stubs(ProbeMap *map, uint64_t start)
{
    for (guint i = map->arrays->len; i-- > 0;)
        if (g_array_index(map->arrays, StubArray, i).start == start)
            g_array_remove_index_fast(map->arrays, i);
}

void probe_map_note_unload(ProbeMap *map, uint64_t start, uint64_t end)
{
    for (guint i = map->arrays->len; i-- > 0;) {
        const GArray *stubs = g_array_index(map->arrays, StubArray, i).stubs;

        if (g_array_index(stubs, StubOrigins, 0).function - start < end - start)
            g_array_remove_index_fast(map->arrays, i);
    }
    for (unsigned thunk = 0; map->known && thunk < PROBE_THUNKS; thunk++)
        if (map->known[thunk] - start < end - start)
            map->known[thunk] = map->known[PROBE_THUNKS + thunk] = 0;
}

GPtrArray *probe_map_list(const ProbeMap *map, uint64_t start, uint64_t end)
{
    GPtrArray *found = g_ptr_array_new();

    for (guint i = 0; i < map->arrays->len; i++) {
        const GArray *stubs = g_array_index(map->arrays, StubArray, i).stubs;

        for (guint j = 0; j < stubs->len; j++)
            if (g_array_index(stubs, StubOrigins, j).function - start < end - start)
                g_ptr_array_add(found, &g_array_index(stubs, StubOrigins, j));
    }
    return found;
}

static const StubArray *array_at(const ProbeMap *map, uint64_t address)
{
    for (guint i = 0; i < map->arrays->len; i++) {
        const StubArray *array = &g_array_index(map->arrays, StubArray, i);

        if (address >= array->start && address < array->end)
            return array;
    }
    return NULL;
}

bool probe_map_has_stubs_at(const ProbeMap *map, uint64_t address)
{
    return array_at(map, address) || array_at(map, page_floor(address));
}

uint64_t probe_map_skip_stubs(const ProbeMap *map, uint64_t address)
{
    for (const StubArray *array; (array = array_at(map, address));)
        address = array->end;
    return address;
}

/* A thunk keeps its return address at least until that is unloaded, so it can be read later. */
static uint64_t table_entry(ProbeMap *map, int memory, uint64_t index)
{
    const unsigned word = map->arch->word_size;

    if (!map->known)
        map->known = g_new0(uint64_t, (size_t)2 * PROBE_THUNKS);
    if (!map->known[index])
        procfs_read_memory(memory, map->return_addresses + index * word, word, &map->known[index]);
    return map->known[index];
}

uint64_t probe_map_tail_call(ProbeMap *map, int memory, uint64_t location)
{
    const uint64_t thunk = (location - map->thunks) / PROBE_THUNK_SIZE;
    const uint64_t jump = thunk < PROBE_THUNKS ? table_entry(map, memory, PROBE_THUNKS + thunk) : 0;

    return jump > 1 ? jump : 0;
}

bool probe_map_translate(ProbeMap *map, int memory, uint64_t *location, unsigned *pushed)
{
    const uint64_t thunk = (*location - map->thunks) / PROBE_THUNK_SIZE;

    if (thunk < PROBE_THUNKS) {
        *pushed = probe_thunk_pushed(map->arch, *location % PROBE_THUNK_SIZE);
        *location = table_entry(map, memory, thunk) - 1;
        return true;
    }

    const StubArray *array = array_at(map, *location);
    if (!array)
        return false;

    const uint64_t index = (*location - array->start) / sizeof(ProbePatch);
    const uint64_t offset = (*location - array->start) % sizeof(ProbePatch);
    if (offset >= PROBE_CODE_SIZE)
        return false;

    const StubOrigins *stub = &g_array_index(array->stubs, StubOrigins, index);
    *location = stub->function + stub->origins[offset].offset;
    *pushed = stub->origins[offset].pushed;
    return true;
}
