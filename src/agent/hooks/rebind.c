#include "agent/hooks/rebind.h"

#include <dlfcn.h>

#include "agent/hooks/malloc.h"
#include "agent/hooks/operators.h"

enum { NAME_HASHES = 512 };

typedef struct {
    const LoadedModule *module;
    bool rebinds;
    void *scope;
    const ElfW(Sym) * symbols;
    const char *names;
    bool malloc_is_seen;
    bool may_be_hooked[NAME_HASHES]; /* by hash_of() a name; most are not */
} Rebinding;

static unsigned hash_of(const char *name)
{
    unsigned hash = 0;

    for (size_t i = 0; i < 3 && name[i]; i++)
        hash = hash * 37 + (unsigned char)name[i];
    return hash % NAME_HASHES;
}

static const Hook *find_hook(const Rebinding *rebinding, const char *name)
{
    if (!rebinding->may_be_hooked[hash_of(name)])
        return NULL;
    for (const Hook *hook = hooks_begin; hook < hooks_end; hook++)
        if (hook->name[0] == name[0] && hook->name[1] == name[1] && hook->name[2] == name[2] &&
            strcmp(hook->name, name) == 0)
            return hook;
    return NULL;
}

/* Whether a lazy reference would reach the function that `hook` forwards to. */
static bool will_reach_real(const Hook *hook, void *scope)
{
    /* Whose operator it gets depends on what is opened with RTLD_GLOBAL before its first call. */
    if (hook_is_operator(hook) && hook_is_withdrawn(hook))
        return false;
    if (hooks_are_injected())
        return ASK(injected_definition, NULL, hook, scope) == hook_next(hook);
    /* It will find the first in the global scope, or under RTLD_DEEPBIND any in its own. */
    void *own = hooks_look_up(scope, hook->name), *next = hook_next(hook);
    return next && (!own || own == next) && hook_is_in_front(hook);
}

/* `bound` is what the reference leads to now, or NULL if it is still lazy. */
static bool should_rebind(const Hook *hook, void *bound, void *scope)
{
    if (!*hook->real || bound == hook->ours)
        return false;
    if (!bound)
        return scope && will_reach_real(hook, scope);
    return bound == (hook_is_operator(hook) ? *hook->real : hook_next(hook));
}

static void rebind_reference(Rebinding *rebinding, const Relocation *relocation)
{
    const LoadedModule *module = rebinding->module;
    const ReferenceKind kind = arch_reference_kind(RELOCATION_TYPE(relocation->r_info));

    if (kind == REFERENCE_OTHER)
        return;

    const ElfW(Sym) *symbol = &rebinding->symbols[RELOCATION_SYMBOL(relocation->r_info)];
    const Hook *hook =
        symbol->st_name ? find_hook(rebinding, rebinding->names + symbol->st_name) : NULL;
    if (!hook)
        return;

    const uintptr_t place = module->bias + relocation->r_offset;
    const uintptr_t base = kind == REFERENCE_CALL ? place + sizeof place : 0;
    uintptr_t target;
    memcpy(&target, (const void *)place, sizeof target);
    target += base;

    const bool lazy = kind == REFERENCE_JUMP_SLOT && loaded_holds(module, target) &&
                      target != module->bias + symbol->st_value;
    void *bound = lazy ? NULL : (void *)target;

    if (rebinding->rebinds && (lazy || bound) && should_rebind(hook, bound, rebinding->scope) &&
        loaded_write(module, place, (uintptr_t)hook->ours - base))
        bound = hook->ours;
    if (hook_is_operator(hook) && bound != hook->ours &&
        (bound || (lazy && hook_is_withdrawn(hook))))
        operators_note_missed_reference();
    if (hook->real == (void **)&real_heap.malloc && (bound || (lazy && hooks_are_injected())) &&
        bound != hook->ours && (!bound || bound != hooks_first_malloc))
        rebinding->malloc_is_seen = false;
}

static void rebind_table(Rebinding *rebinding, long table_tag, long size_tag, size_t first)
{
    const Relocation *table = loaded_address(rebinding->module, table_tag);
    const size_t count = loaded_value(rebinding->module, size_tag) / sizeof *table;

    for (size_t i = first; table && i < count; i++)
        rebind_reference(rebinding, &table[i]);
}

static bool visit_references(const LoadedModule *module, bool rebinds, void *scope)
{
    Rebinding rebinding = { .module = module,
                            .rebinds = rebinds,
                            .scope = scope,
                            .symbols = loaded_address(module, DT_SYMTAB),
                            .names = loaded_address(module, DT_STRTAB),
                            .malloc_is_seen = true };

    for (const Hook *hook = hooks_begin; hook < hooks_end; hook++)
        rebinding.may_be_hooked[hash_of(hook->name)] = true;
    if (rebinding.symbols && rebinding.names) {
        rebind_table(&rebinding, DT_NATIVE_TABLE, DT_NATIVE_TABLE_SIZE,
                     loaded_value(module, DT_NATIVE_RELATIVE_COUNT));
        rebind_table(&rebinding, DT_JMPREL, DT_PLTRELSZ, 0);
    }
    return rebinding.malloc_is_seen;
}

bool rebind_module(const LoadedModule *module, void *scope)
{
    return visit_references(module, true, scope);
}

bool rebind_sees_malloc(const LoadedModule *module)
{
    return visit_references(module, false, NULL);
}

void rebind_calls(const LoadedModule *module, const Hook *hooks, size_t count)
{
    const Relocation *table = loaded_address(module, DT_JMPREL);
    const ElfW(Sym) *symbols = loaded_address(module, DT_SYMTAB);
    const char *names = loaded_address(module, DT_STRTAB);
    const size_t length =
        table && symbols && names ? loaded_value(module, DT_PLTRELSZ) / sizeof *table : 0;

    for (size_t i = 0; i < length; i++) {
        const ElfW(Sym) *symbol = &symbols[RELOCATION_SYMBOL(table[i].r_info)];
        const uintptr_t place = module->bias + table[i].r_offset;

        if (arch_reference_kind(RELOCATION_TYPE(table[i].r_info)) != REFERENCE_JUMP_SLOT ||
            symbol->st_shndx != SHN_UNDEF)
            continue;

        const uintptr_t target = *(const uintptr_t *)place;
        for (const Hook *hook = hooks; hook < hooks + count; hook++)
            if ((target == (uintptr_t)*hook->real || loaded_holds(module, target)) &&
                strcmp(hook->name, names + symbol->st_name) == 0)
                loaded_write(module, place, (uintptr_t)hook->ours);
    }
}
