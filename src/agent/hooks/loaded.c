#include "agent/hooks/loaded.h"

#include <dlfcn.h>
#include <string.h>

#include "agent/os/system.h"
#include "wire/session.h"

LoadedModule loaded_module(uintptr_t bias, const ElfW(Phdr) * headers, unsigned header_count)
{
    LoadedModule module = { bias, UINTPTR_MAX, 0, headers, header_count };

    for (const ElfW(Phdr) *header = headers; header < headers + header_count; header++) {
        const uintptr_t start = bias + header->p_vaddr;

        if (header->p_type == PT_LOAD && start < module.start)
            module.start = start;
        if (header->p_type == PT_LOAD && start + header->p_memsz > module.end)
            module.end = start + header->p_memsz;
    }
    return module;
}

struct link_map *loaded_map_at(uintptr_t address)
{
    struct dl_find_object found;

    return _dl_find_object((void *)address, &found) == 0 ? found.dlfo_link_map : NULL;
}

static const ElfW(Dyn) * dynamic_section(const LoadedModule *module)
{
    static const ElfW(Dyn) empty = { DT_NULL };

    for (unsigned i = 0; i < module->header_count; i++)
        if (module->headers[i].p_type == PT_DYNAMIC)
            return (const void *)(module->bias + module->headers[i].p_vaddr);
    return &empty;
}

uintptr_t loaded_value(const LoadedModule *module, long tag)
{
    for (const ElfW(Dyn) *entry = dynamic_section(module); entry->d_tag != DT_NULL; entry++)
        if (entry->d_tag == tag)
            return entry->d_un.d_val;
    return 0;
}

/* The loader adds the bias in place, unless the dynamic section is read-only. */
const void *loaded_address(const LoadedModule *module, long tag)
{
    const uintptr_t value = loaded_value(module, tag);

    return (const void *)(value && value < module->start ? value + module->bias : value);
}

bool loaded_needs(const LoadedModule *module, const char *path)
{
    const char *names = loaded_address(module, DT_STRTAB), *wanted = basename(path);

    for (const ElfW(Dyn) *entry = dynamic_section(module); entry->d_tag != DT_NULL; entry++) {
        const long tag = entry->d_tag;

        if ((tag == DT_NEEDED || tag == DT_FILTER || tag == DT_AUXILIARY) &&
            strcmp(basename(names + entry->d_un.d_val), wanted) == 0)
            return true;
    }
    return false;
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

bool loaded_write(const LoadedModule *module, uintptr_t address, uintptr_t value)
{
    const int protection = protection_at(module, address);
    const uintptr_t page = address / WIRE_PAGE * WIRE_PAGE;
    const size_t size = address + sizeof value - page;
    const bool locked = !(protection & PROT_WRITE);

    if (locked && system_call(SYS_mprotect, page, size, protection | PROT_WRITE) != 0)
        return false;
    memcpy((void *)address, &value, sizeof value);
    if (locked)
        system_call(SYS_mprotect, page, size, protection);
    return true;
}
