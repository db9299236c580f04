#include "agent/modules.h"

#include <dlfcn.h>

#include "agent/hooks/malloc.h"
#include "agent/hooks/operators.h"
#include "agent/hooks/rebind.h"
#include "agent/walk/rules.h"

enum { MAX_MODULES = 16384 };

typedef struct {
    LoadedModule loaded;
    uint32_t name_hash;
    bool inspected, initialised, rebound;
} KnownModule;

/* In the loader's order. Guarded by the lock that dl_iterate_phdr() holds around its callback. */
static KnownModule known[MAX_MODULES];
static unsigned known_count;

/* One pass along both lists. The loader appends, so a known module that is passed over is gone. */
typedef struct {
    Thread *thread;
    uintptr_t initialising;
    unsigned read, written, old_count;
    bool changed, lost_a_scope;
} Update;

static KnownModule describe(const struct dl_phdr_info *info)
{
    KnownModule module = { { info->dlpi_addr, UINTPTR_MAX, 0, info->dlpi_phdr, info->dlpi_phnum } };

    for (unsigned i = 0; i < info->dlpi_phnum; i++) {
        const ElfW(Phdr) *header = &info->dlpi_phdr[i];
        const uintptr_t start = info->dlpi_addr + header->p_vaddr;

        if (header->p_type == PT_LOAD && start < module.loaded.start)
            module.loaded.start = start;
        if (header->p_type == PT_LOAD && start + header->p_memsz > module.loaded.end)
            module.loaded.end = start + header->p_memsz;
    }
    for (const char *name = info->dlpi_name; *name; name++)
        module.name_hash = module.name_hash * 31 + (unsigned char)*name;
    return module;
}

static void announce(Update *update, NoteKind kind, const LoadedModule *module)
{
    update->changed = true;
    rules_forget(module->start, module->end);
    if (update->thread)
        channel_note(&update->thread->channel, &(Note){ kind, { module->start, module->end } },
                     NO_STACK_SLOT);
}

static void drop_next(Update *update)
{
    const KnownModule *gone = &known[update->read++];

    update->lost_a_scope |= !gone->rebound;
    operators_forget(gone->loaded.start, gone->loaded.end);
    announce(update, NOTE_UNLOADED, &gone->loaded);
}

static int visit_module(struct dl_phdr_info *info, size_t size, void *data)
{
    Update *update = data;
    KnownModule module = describe(info);
    const bool initialises =
        update->initialising - module.loaded.start < module.loaded.end - module.loaded.start;
    bool is_new = true;

    (void)size;
    while (is_new && update->read < update->old_count) {
        const KnownModule *old = &known[update->read];

        /* A second _init means that it went and came back while we were not looking. */
        is_new = old->loaded.headers != module.loaded.headers ||
                 old->name_hash != module.name_hash || (initialises && old->initialised);
        if (is_new)
            drop_next(update);
        else
            module = known[update->read++];
    }
    if (is_new)
        announce(update, NOTE_LOADED, &module.loaded);
    module.initialised |= initialises;
    known[update->written++] = module;
    return update->written == MAX_MODULES;
}

static int update_locked(struct dl_phdr_info *info, size_t size, void *data)
{
    Update *update = data;

    (void)info, (void)size;
    update->old_count = known_count;
    dl_iterate_phdr(visit_module, update);
    while (update->read < update->old_count)
        drop_next(update);
    known_count = update->written;

    /* Only a library that was opened by name has a scope to search, and this one's is gone. */
    for (unsigned i = 0; update->lost_a_scope && i < known_count; i++)
        known[i].rebound = true;
    return 1;
}

bool modules_update(Thread *thread, uintptr_t initialising)
{
    Update update = { thread, initialising };

    dl_iterate_phdr(update_locked, &update);
    return update.changed;
}

typedef struct {
    unsigned next;
    LoadedModule module;
} Claim;

static int claim_locked(struct dl_phdr_info *info, size_t size, void *data)
{
    Claim *claim = data;

    (void)info, (void)size;
    while (claim->next < known_count && known[claim->next].rebound)
        claim->next++;
    if (claim->next >= known_count)
        return -1;
    known[claim->next].rebound = true;
    claim->module = known[claim->next].loaded;
    return 1;
}

void modules_rebind(Thread *thread)
{
    void *scope = NULL;
    struct dl_find_object found;
    bool is_needed = true;

    for (Claim claim = { 0 }; dl_iterate_phdr(claim_locked, &claim) == 1;) {
        /* The first new module is the one that was opened, or else the program. */
        if (!scope && _dl_find_object((void *)claim.module.start, &found) == 0) {
            scope = found.dlfo_link_map;
            operators_adopt_runtime(scope);
            /* What came with the program is bound to our exports already. */
            is_needed = claim.next > 0 || real_heap.mallocx || real_heap.free_sized;
        }
        if (scope && is_needed && !rebind_module(&claim.module, scope) && thread)
            channel_note(&thread->channel, &(Note){ NOTE_BYPASS, { claim.module.start } },
                         NO_STACK_SLOT);
    }
}

static int claim_uninspected_locked(struct dl_phdr_info *info, size_t size, void *data)
{
    Claim *claim = data;

    (void)info, (void)size;
    while (claim->next < known_count &&
           (known[claim->next].rebound || known[claim->next].inspected))
        claim->next++;
    if (claim->next >= known_count)
        return -1;
    known[claim->next].inspected = true;
    claim->module = known[claim->next].loaded;
    return 1;
}

bool modules_note_bypasses(Thread *thread)
{
    bool found = false;

    for (Claim claim = { 0 }; dl_iterate_phdr(claim_uninspected_locked, &claim) == 1;) {
        if (!rebind_sees_malloc(&claim.module)) {
            channel_note(&thread->channel, &(Note){ NOTE_BYPASS, { claim.module.start } },
                         NO_STACK_SLOT);
            found = true;
        }
    }
    return found;
}
