/* Gives a library that has no _init, as Zig links them, one that runs the load hook.
 *
 * The loader calls its function for debuggers once it has mapped a dlopen's libraries, and a probe
 * there sets each one's DT_INIT. All of this runs under the lock of dlopen. */
#include "agent/hooks/loader.h"
#include "agent/hooks/modules.h"
#include "agent/probes/handler.h"

/* The start of glibc's own link_map. */
typedef struct {
    struct link_map map;
    void *real;
    long namespace;
    void *names;
    const ElfW(Dyn) * by_tag[DT_NUM];
} LoaderMap;

/* The first _init of a dlopen serves all its libraries, so a few are enough. */
#define EACH_STAND_IN(X) X(0) X(1) X(2) X(3) X(4) X(5) X(6) X(7)

static struct {
    ElfW(Dyn) entry;
    LoaderMap *library;
} stand_ins[8];

static void initialise(LoaderMap *library)
{
    library->by_tag[DT_INIT] = NULL;
    loader_note_initialising((uintptr_t)library->map.l_ld);
}

/* The loader does not tell an _init which library it belongs to. */
#define DEFINE(number)                         \
    static void init_##number(void)            \
    {                                          \
        initialise(stand_ins[number].library); \
    }
#define NAME(number) init_##number,
EACH_STAND_IN(DEFINE)
static void (*const inits[])(void) = { EACH_STAND_IN(NAME) };

static bool has_expected_layout(const LoaderMap *library)
{
    for (const ElfW(Dyn) *entry = library->map.l_ld; entry && entry->d_tag != DT_NULL; entry++)
        if (entry->d_tag == DT_STRTAB)
            return library->by_tag[DT_STRTAB] == entry;
    return false;
}

static bool on_loader_event(const ProbeFrame *frame, const uint64_t *data, uint64_t *saved)
{
    size_t used = 0;

    (void)frame, (void)data, (void)saved;
    for (struct link_map *map = _r_debug.r_map; map; map = map->l_next) {
        LoaderMap *library = (LoaderMap *)map;

        if ((uintptr_t)library->by_tag[DT_INIT] - (uintptr_t)stand_ins < sizeof stand_ins)
            library->by_tag[DT_INIT] = NULL;
        if (library->by_tag[DT_INIT] || used == sizeof inits / sizeof *inits ||
            modules_is_settled((uintptr_t)map->l_ld) || !has_expected_layout(library))
            continue;
        stand_ins[used].entry = (ElfW(Dyn)){ DT_INIT, { (uintptr_t)inits[used] - map->l_addr } };
        stand_ins[used].library = library;
        library->by_tag[DT_INIT] = &stand_ins[used++].entry;
    }
    return false;
}

PROBE_HANDLER(PROBE_LOADER, on_loader_event);
