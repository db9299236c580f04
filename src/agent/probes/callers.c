#include "agent/probes/callers.h"

#include <dlfcn.h>
#include <string.h>

#include "agent/os/glibc.h"

enum { MAX_INDEXED_MODULES = 4096 };

/* An .eh_frame_hdr as every linker writes it. Its places are distances from its own start. */
typedef struct {
    uint8_t version_and_encodings[4];
    int32_t frames;
    uint32_t count;
    struct {
        int32_t code, description;
    } entries[];
} FrameTableIndex;

typedef struct {
    uint32_t length, common;
    int32_t code, size;
} FrameDescription;

/* Stands in for _dl_find_object() before glibc 2.35, whose other ways to a module take a lock. */
static struct {
    _Atomic uintptr_t start; /* 0 if vacant; set last */
    _Atomic uintptr_t end;
    const void *_Atomic index;
} modules[MAX_INDEXED_MODULES];
static _Atomic unsigned modules_used;

void callers_note_load(uintptr_t start, uintptr_t end, const void *index)
{
    unsigned i = 0;

    if (glibc_find_object)
        return;
    while (i < modules_used && modules[i].start)
        i++;
    if (i == MAX_INDEXED_MODULES)
        return;
    modules[i].end = end;
    modules[i].index = index;
    modules[i].start = start;
    modules_used += i == modules_used;
}

void callers_note_unload(uintptr_t start)
{
    for (unsigned i = 0; i < modules_used; i++)
        if (modules[i].start == start)
            modules[i].start = 0;
}

typedef struct {
    uintptr_t start;              /* 0 if there is no module */
    const FrameTableIndex *index; /* or NULL */
} IndexedModule;

static IndexedModule find_module(uintptr_t address)
{
    struct dl_find_object found;

    if (glibc_find_object && glibc_find_object((void *)address, &found) == 0)
        return (IndexedModule){ (uintptr_t)found.dlfo_map_start, found.dlfo_eh_frame };
    for (unsigned i = 0; i < modules_used; i++) {
        const uintptr_t start = modules[i].start, end = modules[i].end;
        const void *index = modules[i].index;

        if (start && address >= start && address < end && start == modules[i].start)
            return (IndexedModule){ start, index };
    }
    return (IndexedModule){ 0 };
}

static bool covers(const FrameTableIndex *index, uintptr_t address)
{
    if (!index || memcmp(index->version_and_encodings, "\x01\x1b\x03\x3b", 4) != 0)
        return false;

    const intptr_t place = (intptr_t)(address - (uintptr_t)index);
    uint32_t low = 0, high = index->count;

    while (low < high) {
        const uint32_t middle = low + (high - low) / 2;

        if (index->entries[middle].code <= place)
            low = middle + 1;
        else
            high = middle;
    }
    if (!low)
        return false;

    const FrameDescription *description =
        (const void *)((const char *)index + index->entries[low - 1].description);
    return place - index->entries[low - 1].code < description->size;
}

bool caller_is_compiled(const void *return_address, const void *function)
{
    const uintptr_t caller = (uintptr_t)return_address, callee = (uintptr_t)function;
    const IndexedModule module = find_module(caller);

    /* A fiber's first function returns to the very start of one of libc's. */
    if (covers(module.index, caller - 1) || covers(module.index, caller))
        return true;
    /* Both are in one module, which was built without tables. */
    return module.start && find_module(callee).start == module.start &&
           !covers(module.index, callee);
}
