#include "agent/hooks/modules.h"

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
    KnownModule module = { loaded_module(info->dlpi_addr, info->dlpi_phdr, info->dlpi_phnum) };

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
    const bool initialises = loaded_holds(&module.loaded, update->initialising);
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

/* NULL while another thread's dlopen has yet to relocate it. Takes no lock. */
static struct link_map *relocated_map(const LoadedModule *module)
{
    struct dl_find_object found;

    return _dl_find_object((void *)module->start, &found) == 0 ? found.dlfo_link_map : NULL;
}

static int needs(struct dl_phdr_info *info, size_t size, void *path)
{
    const LoadedModule module = loaded_module(info->dlpi_addr, info->dlpi_phdr, info->dlpi_phnum);

    (void)size;
    return loaded_needs(&module, path);
}

static void note_bypass(Thread *thread, const LoadedModule *module)
{
    channel_note(&thread->channel, &(Note){ NOTE_BYPASS, { module->start } }, NO_STACK_SLOT);
}

/* One module to rebind. That asks the loader, and so must happen outside the list's lock. */
typedef struct {
    unsigned index;
    LoadedModule module;
    void *handle; /* NULL for a dependency: dlsym() crashes on one that was never opened by name */
} Claim;

static int claim_locked(struct dl_phdr_info *info, size_t size, void *data)
{
    Claim *claim = data;

    (void)info, (void)size;
    for (; claim->index < known_count; claim->index++) {
        KnownModule *module = &known[claim->index];
        struct link_map *map = module->rebound ? NULL : relocated_map(&module->loaded);

        if (map) {
            module->rebound = true;
            claim->module = module->loaded;
            claim->handle = dl_iterate_phdr(needs, map->l_name) ? NULL : map;
            return 1;
        }
    }
    return -1;
}

void modules_rebind(Thread *thread)
{
    void *scope = NULL;
    bool at_start = false;

    for (Claim claim = { 0 }; dl_iterate_phdr(claim_locked, &claim) == 1;) {
        /* The program, or a library that was opened, comes before those that it brought in. */
        if (claim.handle && !at_start) {
            scope = claim.handle;
            at_start = claim.index == 0;
            operators_adopt_runtime(scope);
        }
        /* What came with the program is bound already to the hooks that we export. */
        if (at_start && !real_heap.mallocx && !real_heap.free_sized)
            continue;
        if (!rebind_module(&claim.module, scope) && thread)
            note_bypass(thread, &claim.module);
    }
}

/* The lock keeps other threads from unmapping what is read here. */
static int inspect_locked(struct dl_phdr_info *info, size_t size, void *data)
{
    Update *update = data;

    update_locked(info, size, update);
    for (KnownModule *module = known; module < known + known_count; module++) {
        if (module->rebound || module->inspected || !relocated_map(&module->loaded))
            continue;
        module->inspected = true;
        if (!rebind_sees_malloc(&module->loaded)) {
            note_bypass(update->thread, &module->loaded);
            update->changed = true;
        }
    }
    return 1;
}

bool modules_note_bypasses(Thread *thread)
{
    Update update = { thread };

    dl_iterate_phdr(inspect_locked, &update);
    return update.changed;
}
