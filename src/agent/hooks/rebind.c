#include "agent/hooks/rebind.h"

#include <dlfcn.h>

#include "agent/hooks/malloc.h"
#include "agent/hooks/operators.h"

#ifdef __x86_64__
typedef ElfW(Rela) Relocation;
#define RELOCATION_TYPE ELF64_R_TYPE
#define RELOCATION_SYMBOL ELF64_R_SYM
enum { TABLE = DT_RELA, TABLE_SIZE = DT_RELASZ, RELATIVE_COUNT = DT_RELACOUNT };
#else
typedef ElfW(Rel) Relocation;
#define RELOCATION_TYPE ELF32_R_TYPE
#define RELOCATION_SYMBOL ELF32_R_SYM
enum { TABLE = DT_REL, TABLE_SIZE = DT_RELSZ, RELATIVE_COUNT = DT_RELCOUNT };
#endif

/* The two architectures number these alike. A call in non-PIC i386 code is relative to its end. */
enum { ABSOLUTE = R_386_32, CALL = R_386_PC32, DATA_SLOT = R_386_GLOB_DAT, JUMP = R_386_JMP_SLOT };

typedef struct {
    const LoadedModule *module;
    void *scope; /* NULL to look only */
    const ElfW(Sym) * symbols;
    const char *names;
    bool malloc_is_seen;
} Rebinding;

static uintptr_t dynamic_value(const LoadedModule *module, long tag)
{
    for (unsigned i = 0; i < module->header_count; i++) {
        if (module->headers[i].p_type != PT_DYNAMIC)
            continue;
        for (const ElfW(Dyn) *entry = (void *)(module->bias + module->headers[i].p_vaddr);
             entry->d_tag != DT_NULL; entry++)
            if (entry->d_tag == tag)
                return entry->d_un.d_val;
    }
    return 0;
}

/* The loader adds the bias in place, unless the dynamic section is read-only. */
static const void *dynamic_address(const LoadedModule *module, long tag)
{
    const uintptr_t value = dynamic_value(module, tag);

    return (const void *)(value && value < module->start ? value + module->bias : value);
}

static int protection_at(const LoadedModule *module, uintptr_t address)
{
    int protection = 0;

    for (unsigned i = 0; i < module->header_count; i++) {
        const ElfW(Phdr) *header = &module->headers[i];
        const uintptr_t start = module->bias + header->p_vaddr, end = start + header->p_memsz;

        if (header->p_type == PT_GNU_RELRO && address >= start / WIRE_PAGE * WIRE_PAGE &&
            address < end / WIRE_PAGE * WIRE_PAGE)
            return PROT_READ;
        if (header->p_type == PT_LOAD && address >= start && address < end)
            protection = PROT_READ | (header->p_flags & PF_W ? PROT_WRITE : 0) |
                         (header->p_flags & PF_X ? PROT_EXEC : 0);
    }
    return protection;
}

static bool write_word(const LoadedModule *module, uintptr_t address, uintptr_t value)
{
    const int protection = protection_at(module, address);
    const uintptr_t page = address / WIRE_PAGE * WIRE_PAGE;
    const size_t size = address + sizeof value - page;
    const bool locked = !(protection & PROT_WRITE);

    if (locked && syscall(SYS_mprotect, page, size, protection | PROT_WRITE) != 0)
        return false;
    memcpy((void *)address, &value, sizeof value);
    if (locked)
        syscall(SYS_mprotect, page, size, protection);
    return true;
}

static const Hook *find_hook(const char *name)
{
    for (const Hook *hook = hooks_begin; hook < hooks_end; hook++)
        if (hook->name[0] == name[0] && hook->name[1] == name[1] && hook->name[2] == name[2] &&
            strcmp(hook->name, name) == 0)
            return hook;
    return NULL;
}

/* Whether a lazy reference would reach the function that `hook` forwards to. */
static bool will_reach_real(const Hook *hook, void *scope)
{
    void *own = hooks_look_up(scope, hook->name);

    /* It will find us, or under RTLD_DEEPBIND the first in its own scope. */
    if (!hook_is_operator(hook) || !operators_are_withdrawn())
        return own == hook_next(hook) && hook_is_in_front(hook);

    /* Unlike RTLD_DEFAULT, the program's handle does not keep what it finds loaded. */
    void *global = hooks_look_up(_r_debug.r_map, hook->name);
    return own == *hook->real && (!global || global == own);
}

/* `bound` is what the reference leads to now, or NULL if it is still lazy. */
static bool should_rebind(const Hook *hook, void *bound, void *scope)
{
    if (!*hook->real || bound == hook->ours)
        return false;
    if (!bound)
        return will_reach_real(hook, scope);
    return bound == (hook_is_operator(hook) ? *hook->real : hook_next(hook));
}

static void rebind_reference(Rebinding *rebinding, const Relocation *relocation)
{
    const LoadedModule *module = rebinding->module;
    const unsigned type = RELOCATION_TYPE(relocation->r_info);
    const bool is_call = sizeof(void *) == 4 && type == CALL;

    if (type != JUMP && type != DATA_SLOT && type != ABSOLUTE && !is_call)
        return;

    const ElfW(Sym) *symbol = &rebinding->symbols[RELOCATION_SYMBOL(relocation->r_info)];
    const Hook *hook = symbol->st_name ? find_hook(rebinding->names + symbol->st_name) : NULL;
    if (!hook)
        return;

    const uintptr_t place = module->bias + relocation->r_offset;
    const uintptr_t base = is_call ? place + 4 : 0;
    uintptr_t target;
    memcpy(&target, (const void *)place, sizeof target);
    target += base;

    const bool lazy = type == JUMP && target - module->start < module->end - module->start &&
                      target != module->bias + symbol->st_value;
    void *bound = lazy ? NULL : (void *)target;

    if (rebinding->scope && (lazy || bound) && should_rebind(hook, bound, rebinding->scope) &&
        write_word(module, place, (uintptr_t)hook->ours - base))
        bound = hook->ours;
    if (hook->real == (void **)&real_heap.malloc && bound && bound != hook->ours &&
        bound != hooks_look_up(RTLD_DEFAULT, hook->name))
        rebinding->malloc_is_seen = false;
}

static void rebind_table(Rebinding *rebinding, long table_tag, long size_tag, size_t first)
{
    const Relocation *table = dynamic_address(rebinding->module, table_tag);
    const size_t count = dynamic_value(rebinding->module, size_tag) / sizeof *table;

    for (size_t i = first; table && i < count; i++)
        rebind_reference(rebinding, &table[i]);
}

bool rebind_module(const LoadedModule *module, void *scope)
{
    Rebinding rebinding = { module, scope, dynamic_address(module, DT_SYMTAB),
                            dynamic_address(module, DT_STRTAB), .malloc_is_seen = true };

    if (rebinding.symbols && rebinding.names) {
        rebind_table(&rebinding, TABLE, TABLE_SIZE, dynamic_value(module, RELATIVE_COUNT));
        rebind_table(&rebinding, DT_JMPREL, DT_PLTRELSZ, 0);
    }
    return rebinding.malloc_is_seen;
}

bool rebind_sees_malloc(const LoadedModule *module)
{
    return rebind_module(module, NULL);
}

/* The loader passes over a symbol whose value is 0. */
void rebind_withdraw(const void *function)
{
    const ElfW(Sym) *symbol = NULL;
    Dl_info info;

    if (!dladdr1(function, &info, (void **)&symbol, RTLD_DL_SYMENT) || !symbol)
        return;

    const ElfW(Ehdr) *file = info.dli_fbase;
    const LoadedModule agent = { .bias = (uintptr_t)file,
                                 .headers = (const void *)((const char *)file + file->e_phoff),
                                 .header_count = file->e_phnum };
    write_word(&agent, (uintptr_t)&symbol->st_value, 0);
}
