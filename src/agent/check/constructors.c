/* The loader reads DT_INIT_ARRAY and its size only after _init has returned. For that moment they
 * name a list of ours, with a step of the agent before and after each constructor. So the loader
 * still calls each constructor itself, and the first step has put both entries back by then. */
#include "agent/check/constructors.h"

#include "agent/check/state.h"
#include "agent/hooks/loaded.h"

/* Of more constructors than FEW, as a large C++ library has, each gets only the cheap comparison.
 */
enum { MAX_NESTING = 32, MAX_STEPS = 1 << 16, FEW = 8 };

typedef void Step(void);

typedef struct {
    LoadedModule module;
    const ElfW(Dyn) * array, *size;
    uintptr_t offset, bytes; /* what those two hold */
    size_t next;             /* constructor */
    StateSuspect outer;
} Library;

/* A constructor can load a library, so both are stacks. At start-up the loader holds no lock, and
 * they belong to the thread that came first. */
static Library libraries[MAX_NESTING];
static Step *steps[MAX_STEPS];
static size_t depth, steps_used;
static _Atomic uintptr_t owner;

enum { WATCHED_LOADS = 2, COUNTED_LIBRARIES = 1024 };

typedef struct {
    uint64_t library;
    unsigned loads;
} LoadCount;

/* The place of the dynamic section tells most builds of one path apart. */
static LoadCount *load_count_of(const struct link_map *library)
{
    static LoadCount counts[COUNTED_LIBRARIES];
    const uint64_t key = state_hash(library->l_name, strlen(library->l_name)) +
                         ((uintptr_t)library->l_ld - library->l_addr);
    LoadCount *count = &counts[key % COUNTED_LIBRARIES];

    if (count->library != key)
        *count = (LoadCount){ key };
    return count;
}

bool constructors_are_known(const struct link_map *library)
{
    return load_count_of(library)->loads > WATCHED_LOADS;
}

static size_t count_of(const Library *library)
{
    return library->bytes / sizeof(Step *);
}

static Step *constructor_of(const Library *library, size_t index)
{
    return ((Step *const *)(library->module.bias + library->offset))[index];
}

static bool set_entry(const Library *library, const ElfW(Dyn) * entry, uintptr_t value)
{
    return loaded_write(&library->module, (uintptr_t)&entry->d_un, value);
}

static void suspect_next(Library *library)
{
    state_suspect(
        (StateSuspect){ CAUSE_CONSTRUCTOR, (uintptr_t)constructor_of(library, library->next++) });
}

static void before_first(void)
{
    KEEP_ERRNO();
    Library *library = &libraries[depth - 1];

    set_entry(library, library->array, library->offset);
    set_entry(library, library->size, library->bytes);
    library->outer = state_suspect((StateSuspect){ 0 });
    suspect_next(library);
}

static void after_each(void)
{
    Library *library = &libraries[depth - 1];
    const size_t count = count_of(library);

    if (count <= FEW)
        state_compare();
    else
        state_compare_float_mode();
    if (library->next < count) {
        suspect_next(library);
        return;
    }
    if (count > FEW) {
        state_suspect((StateSuspect){ CAUSE_LOADING, library->module.start });
        state_compare();
    }
    state_suspect(library->outer);
    steps_used -= 2 * count + 1;
    if (!--depth)
        owner = 0;
}

static bool insert_steps(Library *library)
{
    const size_t count = count_of(library), needed = 2 * count + 1;
    Step **list = steps + steps_used;

    if (depth == MAX_NESTING || needed > MAX_STEPS - steps_used)
        return false;
    list[0] = before_first;
    for (size_t i = 0; i < count; i++) {
        list[2 * i + 1] = constructor_of(library, i);
        list[2 * i + 2] = after_each;
    }
    if (!set_entry(library, library->array, (uintptr_t)list - library->module.bias))
        return false;
    if (!set_entry(library, library->size, needed * sizeof *list)) {
        set_entry(library, library->array, library->offset);
        return false;
    }
    libraries[depth++] = *library;
    steps_used += needed;
    return true;
}

void constructors_watch(uintptr_t inside)
{
    KEEP_ERRNO();
    const struct link_map *map = loaded_map_at(inside);
    Library library = { 0 };
    uintptr_t holder = 0;

    state_start();
    if (!map || !state_is_watched() || ++load_count_of(map)->loads > WATCHED_LOADS ||
        !loaded_module_at(inside, &library.module))
        return;
    state_compare();
    library.array = loaded_entry(&library.module, DT_INIT_ARRAY);
    library.size = loaded_entry(&library.module, DT_INIT_ARRAYSZ);
    library.offset = loaded_value(&library.module, DT_INIT_ARRAY);
    library.bytes = loaded_value(&library.module, DT_INIT_ARRAYSZ);

    /* The start-up files that give a library its _init also give it one constructor. */
    if (!library.offset || count_of(&library) <= 1 ||
        !system_permits(SYS_mprotect, 0, 0, PROT_READ | PROT_WRITE) ||
        (!atomic_compare_exchange_strong(&owner, &holder, arch_thread_pointer()) &&
         holder != arch_thread_pointer()))
        return;
    if (!insert_steps(&library) && !depth)
        owner = 0;
}
