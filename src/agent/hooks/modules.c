#include "agent/hooks/modules.h"

#include <dlfcn.h>
#include <pthread.h>
#include <string.h>

#include "agent/hooks/malloc.h"
#include "agent/hooks/operators.h"
#include "agent/hooks/rebind.h"
#include "agent/probes/callers.h"
#include "agent/probes/install.h"
#include "agent/walk/rules.h"

enum { MAX_MODULES = 16384 };

typedef struct {
    LoadedModule loaded;
    uint32_t name_hash;
    bool inspected, initialised, rebound;
    bool is_older; /* than the latest wait for a dlopen under way */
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

/* glibc does not reset that lock in the child of a fork, which would hang at its next dlopen. So
 * forks and our uses of the list keep apart. Each waits only so long, since a host may fork with
 * the lock held. */
static _Atomic int forking, listing;

static void await_none(const _Atomic int *count)
{
    enum { PATIENCE_MS = 200 };
    KEEP_ERRNO();

    for (const int64_t start = system_milliseconds();
         *count > 0 && system_milliseconds() - start < PATIENCE_MS;)
        system_sleep(50);
}

static void before_fork(void)
{
    forking++;
    await_none(&listing);
}

static void after_fork_in_parent(void)
{
    forking--;
}

static void after_fork_in_child(void)
{
    forking = listing = 0;
}

void modules_init(void)
{
    pthread_atfork(before_fork, after_fork_in_parent, after_fork_in_child);
}

static int with_list_locked(int (*func)(struct dl_phdr_info *, size_t, void *), void *data)
{
    listing++;
    if (forking) {
        listing--;
        await_none(&forking);
        listing++;
    }

    const int result = dl_iterate_phdr(func, data);
    listing--;
    return result;
}

/* A word at a time, since each load and unload hashes the names of all modules. */
static uint32_t hash_name(const char *name)
{
    const size_t size = strlen(name);
    uint64_t hash = size, word;
    size_t at = 0;

    for (; at + sizeof word <= size; at += sizeof word) {
        memcpy(&word, name + at, sizeof word);
        hash = (hash ^ hash >> 32 ^ word) * UINT64_C(0x9e3779b97f4a7c15);
    }
    for (; at < size; at++)
        hash = hash * 31 + (unsigned char)name[at];
    return (uint32_t)(hash ^ hash >> 32);
}

static void announce(Update *update, MessageKind kind, const LoadedModule *module)
{
    update->changed = true;
    rules_forget(module->start, module->end);
    if (update->thread)
        channel_note(&update->thread->channel,
                     &(Note){ kind, { .range = { module->start, module->end - module->start } } },
                     NO_STACK_SLOT);
}

static void drop_next(Update *update)
{
    const KnownModule *gone = &known[update->read++];

    update->lost_a_scope |= !gone->rebound;
    operators_forget(gone->loaded.start, gone->loaded.end);
    callers_note_unload(gone->loaded.start);
    probes_forget(gone->loaded.start, gone->loaded.end);
    announce(update, NOTE_UNLOADED, &gone->loaded);
}

static const void *frame_index_of(const struct dl_phdr_info *info)
{
    for (unsigned i = 0; i < info->dlpi_phnum; i++)
        if (info->dlpi_phdr[i].p_type == PT_GNU_EH_FRAME)
            return (const void *)(info->dlpi_addr + info->dlpi_phdr[i].p_vaddr);
    return NULL;
}

static int visit_module(struct dl_phdr_info *info, size_t size, void *data)
{
    Update *update = data;
    KnownModule module = { .name_hash = hash_name(info->dlpi_name) };
    bool is_new = true;

    (void)size;
    while (is_new && update->read < update->old_count) {
        const KnownModule *old = &known[update->read];

        /* A second _init means that it went and came back while we were not looking. */
        is_new = old->loaded.headers != info->dlpi_phdr || old->name_hash != module.name_hash ||
                 (old->initialised && loaded_holds(&old->loaded, update->initialising));
        if (is_new)
            drop_next(update);
        else
            module = known[update->read++];
    }
    if (is_new) {
        module.loaded = loaded_module(info->dlpi_addr, info->dlpi_phdr, info->dlpi_phnum);
        callers_note_load(module.loaded.start, module.loaded.end, frame_index_of(info));
        announce(update, NOTE_LOADED, &module.loaded);
    }
    module.initialised |= loaded_holds(&module.loaded, update->initialising);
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

    with_list_locked(update_locked, &update);
    return update.changed;
}

/* Takes no lock. An update moves entries only towards the front, so a search from the back misses
 * none. It can meet one that is half written. */
static const KnownModule *find_known(uintptr_t address)
{
    for (const KnownModule *module = known + known_count; module-- > known;)
        if (loaded_holds(&module->loaded, address))
            return module;
    return NULL;
}

bool modules_hold(uintptr_t address)
{
    return glibc_find_object ? loaded_map_at(address) != NULL : find_known(address) != NULL;
}

bool modules_is_settled(uintptr_t address)
{
    const KnownModule *module = find_known(address);

    return module && (module->rebound || module->inspected);
}

static bool can_read_map(const struct link_map *map)
{
    return system_can_read(page_floor((uintptr_t)map)) &&
           system_can_read(page_floor((uintptr_t)(map + 1) - 1));
}

/* Another thread's dlclose can free an entry under us, which then holds anything. */
bool modules_are_all_settled(void)
{
    const struct link_map *map = _r_debug.r_map;

    for (unsigned seen = 0; map && seen < MAX_MODULES; seen++, map = map->l_next)
        if (!can_read_map(map) || !modules_is_settled((uintptr_t)map->l_ld))
            return false;
    return !map;
}

static int needs(struct dl_phdr_info *info, size_t size, void *path)
{
    const LoadedModule module = loaded_module(info->dlpi_addr, info->dlpi_phdr, info->dlpi_phnum);

    (void)size;
    return loaded_needs(&module, path);
}

static void note_bypass(Thread *thread, const LoadedModule *module)
{
    channel_note(&thread->channel, &(Note){ NOTE_BYPASS, { .range = { module->start } } },
                 NO_STACK_SLOT);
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
        struct link_map *map = module->rebound ? NULL : loaded_map_at(module->loaded.start);

        if (map) {
            module->rebound = true;
            claim->module = module->loaded;
            claim->handle = dl_iterate_phdr(needs, map->l_name) ? NULL : map;
            return 1;
        }
    }
    return -1;
}

void modules_prepare_rebind(uintptr_t initialising)
{
    const KnownModule *own = find_known(initialising);

    if (known_count && !(own && own->rebound))
        (void)dlsym(RTLD_NEXT, "dlsym");
}

void modules_rebind(Thread *thread, uintptr_t initialising)
{
    const KnownModule *own = find_known(initialising);
    void *scope = NULL;
    bool at_start = false;

    /* The first _init of a group has rebound it all. At start-up the later ones do not hold the
     * loader's lock, and must keep away from what a constructor's thread is loading. */
    if (own && own->rebound)
        return;
    for (Claim claim = { 0 }; with_list_locked(claim_locked, &claim) == 1;) {
        /* The program, or a library that was opened, comes before those that it brought in. */
        if (claim.handle && !at_start) {
            scope = claim.handle;
            at_start = claim.index == 0;
            operators_adopt_runtime(scope);
        }
        /* What came with the program is bound already to the hooks that we export. */
        if (at_start && !hooks_are_injected() && !real_heap.mallocx && !real_heap.free_sized)
            continue;
        if (!rebind_module(&claim.module, scope) && thread)
            note_bypass(thread, &claim.module);
        NOTIFY(module_rebound, &claim.module, scope);
    }
}

/* Without _dl_find_object, asking here would take the loader's two locks in the wrong order. */
static bool is_relocated(const KnownModule *module)
{
    return glibc_find_object ? loaded_map_at(module->loaded.start) != NULL : module->is_older;
}

static int mark_older_locked(struct dl_phdr_info *info, size_t size, void *data)
{
    update_locked(info, size, data);
    for (KnownModule *module = known; module < known + known_count; module++)
        module->is_older = true;
    return 1;
}

/* The lock keeps other threads from unmapping what is read here. */
static int inspect_locked(struct dl_phdr_info *info, size_t size, void *data)
{
    Update *update = data;

    update_locked(info, size, update);
    for (KnownModule *module = known; module < known + known_count; module++) {
        if (module->rebound || module->inspected || !is_relocated(module))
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

    if (!glibc_find_object) {
        with_list_locked(mark_older_locked, &update);
        (void)loaded_map_at((uintptr_t)known);
        update.read = update.written = 0;
    }
    with_list_locked(inspect_locked, &update);
    return update.changed;
}
