#include "agent/probes/install.h"

#include "agent/probes/thunks.h"
#include "agent/probes/windows.h"
#include "arch/native.h"

enum { MAX_PATCHED_MODULES = 4096, PLACES_TRIED = 16 };

typedef struct {
    _Atomic uintptr_t code; /* an address in the module; 0 if the entry is vacant */
    ProbePatch *patches;
    size_t size;
    bool is_in_module; /* the patches lie in spare bytes of its pages */
    size_t count;      /* of the patches that are in place */
    ProbeModule module;
} PatchedModule;

static PatchedModule patched[MAX_PATCHED_MODULES];
static _Atomic bool has_patched;
static bool allows_windows;

void probes_allow_windows(bool is_allowed)
{
    allows_windows = is_allowed;
}

static PatchedModule *claim_entry(uintptr_t code)
{
    for (PatchedModule *entry = patched; entry < patched + MAX_PATCHED_MODULES; entry++)
        if (!entry->code && atomic_compare_exchange_strong(&entry->code, &(uintptr_t){ 0 }, code))
            return entry;
    return NULL;
}

static void release_entry(PatchedModule *entry)
{
    const uintptr_t start = (uintptr_t)entry->patches;

    if (start && !entry->is_in_module)
        system_unmap(entry->patches, entry->size);
    if (start)
        rules_forget(start, start + entry->size);
    entry->patches = NULL;
    entry->count = 0;
    entry->code = 0;
}

/* 0 if the recorder finds none. */
static uintptr_t ask_for_place(ChannelWriter *channel, ProbePlace kind, size_t size)
{
    uint64_t place;

    return channel_ask(channel, &(Request){ REQUEST_PROBE_PLACE, { kind, size } }, &place)
               ? (uintptr_t)place
               : 0;
}

/* The kernel's own choice suits most libraries. A gap that the recorder finds may be gone again,
 * since other threads map memory too. */
static void *map_near(ChannelWriter *channel, uintptr_t code, size_t size)
{
    uintptr_t hint = 0;

    for (unsigned tried = 0; tried < PLACES_TRIED; tried++) {
        void *memory = system_map((void *)hint, size, MAP_PRIVATE | MAP_ANONYMOUS, -1);
        const bool is_near = (uintptr_t)memory - (code - PROBE_REACH) < 2 * (uintptr_t)PROBE_REACH;

        if (!memory || is_near || sizeof code == 4)
            return memory;
        system_unmap(memory, size);
        hint = ask_for_place(channel, PROBE_PLACE_GAP, size);
        if (!hint)
            break;
    }
    return NULL;
}

static bool protect(const void *memory, size_t size, int protection)
{
    const uintptr_t start = (uintptr_t)page_floor((uintptr_t)memory);

    return system_call(SYS_mprotect, start, (uintptr_t)memory + size - start, protection) == 0;
}

static void *open_spare_bytes(ChannelWriter *channel, size_t size)
{
    void *memory = (void *)ask_for_place(channel, PROBE_PLACE_SPARE, size);

    return memory && protect(memory, size, PROT_READ | PROT_WRITE | PROT_EXEC) ? memory : NULL;
}

/* Wine places modules side by side, and has reserved all that lies around some. So the stubs go as
 * far from their module as they can, on either side. */
static void *map_for_windows(const ProbeModule *module, size_t size)
{
    /* The rest of a jump's reach is for the module's data, which moved instructions refer to. */
    enum { STEP = 16 << 20, FARTHEST = PROBE_REACH / 4 * 7 };
    const uintptr_t start = module->code_start, end = module->code_end;

    for (uintptr_t gap = FARTHEST; gap > end - start + STEP; gap -= STEP) {
        for (int is_above = 0; is_above < 2; is_above++) {
            const uintptr_t hint = is_above ? start + gap : end - gap;
            void *memory = system_map((void *)hint, size, MAP_PRIVATE | MAP_ANONYMOUS, -1);

            if (!memory || (uintptr_t)memory == hint)
                return memory;
            system_unmap(memory, size);
        }
    }
    return NULL;
}

static bool fetch_patches(ChannelWriter *channel, ProbePatch *patches, size_t count)
{
    for (uint64_t done = 0, more; done < count; done += more) {
        const Request request = { REQUEST_PROBE_PATCHES, { (uintptr_t)patches, done } };

        if (!channel_ask(channel, &request, &more) || !more || more > PROBE_PATCHES_PER_ANSWER ||
            more > count - done)
            return false;
        memcpy(patches + done, &channel->shared->hints, more * sizeof *patches);
    }
    return true;
}

static bool fits(const ProbeModule *module, const ProbePatch *patch)
{
    return patch->address >= module->code_start &&
           patch->address <= module->code_end - PROBE_JUMP_SIZE &&
           patch->stub.kind < PROBE_KIND_COUNT &&
           memcmp((void *)(uintptr_t)patch->address, patch->original, PROBE_JUMP_SIZE) == 0;
}

static bool prepare_handlers(const ProbePatch *patches, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        const ProbeHandler *handler = probe_handlers[patches[i].stub.kind];

        if (handler && handler->prepare && !handler->prepare())
            return false;
    }
    return true;
}

/* These return 0 or an errno value. */
static int write_entries(const ProbeModule *module, const ProbePatch *patches, size_t count,
                         bool undoes)
{
    const uintptr_t start = module->code_start, size = module->code_end - start;

    /* It stays executable, since it may be code that this very thread needs. */
    if (system_call(SYS_mprotect, start, size, PROT_READ | PROT_WRITE | PROT_EXEC) != 0)
        return errno;
    for (size_t i = 0; i < count; i++) {
        char *entry = (char *)(uintptr_t)patches[i].address;

        memcpy(entry, undoes ? patches[i].original : patches[i].jump, PROBE_JUMP_SIZE);
        __builtin___clear_cache(entry, entry + PROBE_JUMP_SIZE);
    }
    system_call(SYS_mprotect, start, size, (int)module->protection);
    return 0;
}

static int write_jumps(const ProbeModule *module, const ProbePatch *patches, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (!fits(module, &patches[i]))
            return EBUSY;
    if (!prepare_handlers(patches, count))
        return ENOTCONN;
    has_patched = true;
    return write_entries(module, patches, count, false);
}

static int patch_module(ChannelWriter *channel, const ProbeModule *module, size_t count,
                        PatchedModule *entry)
{
    const bool is_windows = module->add_function_table;

    if (is_windows && !allows_windows)
        return ENOEXEC;
    entry->size = count * sizeof(ProbePatch);
    entry->patches = is_windows ? map_for_windows(module, page_ceil(entry->size))
                                : map_near(channel, module->code_start, page_ceil(entry->size));
    entry->is_in_module = !entry->patches && !is_windows;
    if (entry->is_in_module)
        entry->patches = open_spare_bytes(channel, entry->size);
    if (!entry->patches)
        return ENOMEM;

    const bool are_fetched = fetch_patches(channel, entry->patches, count);
    if (is_windows)
        probes_windows_adopt(module, entry->patches, count);
    if (!protect(entry->patches, entry->size, PROT_READ | PROT_EXEC))
        return errno;
    if (!are_fetched)
        return ERANGE;
    __builtin___clear_cache((char *)entry->patches, (char *)(entry->patches + count));
    entry->count = count;
    entry->module = *module;
    return write_jumps(module, entry->patches, count);
}

void probes_install(Thread *thread)
{
    const Request next = { REQUEST_PROBE_MODULE,
                           { (uintptr_t)probe_entry, (uintptr_t)probe_thunks,
                             (uintptr_t)probe_return_addresses } };
    ChannelWriter *channel = &thread->channel;
    ProbeModule module;
    uint64_t count;

    if (!(agent_link.features & WIRE_PROBES) && !agent_link.runs_windows)
        return;

    BLOCK_SIGNALS();
    /* Or one thread could make pages read-only again while another writes to them. */
    link_lock();
    while (channel_ask(channel, &next, &count) && count) {
        memcpy(&module, &channel->shared->hints, sizeof module);

        PatchedModule *entry = claim_entry(module.code_start);
        const int error = entry ? patch_module(channel, &module, count, entry) : ENOMEM;

        if (entry && error)
            release_entry(entry);
        channel_ask(channel, &(Request){ REQUEST_PROBES_DONE, { (uint64_t)error } }, &count);
    }
    link_unlock();
}

/* The stubs stay mapped, since the caller may be on its way through one. */
void probes_remove_if_alone(void)
{
    KEEP_ERRNO();

    if (!*glibc_single_threaded || !has_patched || agent_link.runs_windows)
        return;

    BLOCK_SIGNALS();
    for (PatchedModule *entry = patched; entry < patched + MAX_PATCHED_MODULES; entry++) {
        const size_t count = entry->count;

        entry->count = 0;
        if (count)
            write_entries(&entry->module, entry->patches, count, true);
    }
}

void probes_forget(uintptr_t start, uintptr_t end)
{
    if (!has_patched)
        return;
    for (PatchedModule *entry = patched; entry < patched + MAX_PATCHED_MODULES; entry++)
        if (entry->code - start < end - start)
            release_entry(entry);
    thunks_note_unload(start, end);
    /* A thunk has the unwind rule of its return address. */
    rules_forget((uintptr_t)probe_thunks, (uintptr_t)probe_thunks + sizeof probe_thunks);
}
