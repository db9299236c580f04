#include "agent/hooks/loaded.h"

#include <dlfcn.h>
#include <string.h>

#include "agent/os/system.h"
#include "arch/native.h"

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

LoadedModule loaded_library(uintptr_t base)
{
    const ElfW(Ehdr) *file = (const void *)base;

    return loaded_module(base, (const void *)(base + file->e_phoff), file->e_phnum);
}

struct link_map *loaded_map_at(uintptr_t address)
{
    struct dl_find_object found;
    Dl_info info;

    if (glibc_find_object)
        return glibc_find_object((void *)address, &found) == 0 ? found.dlfo_link_map : NULL;
    return dladdr1((void *)address, &info, (void **)&found.dlfo_link_map, RTLD_DL_LINKMAP)
               ? found.dlfo_link_map
               : NULL;
}

static const ElfW(Dyn) * dynamic_section(const LoadedModule *module)
{
    static const ElfW(Dyn) empty = { DT_NULL };

    for (unsigned i = 0; i < module->header_count; i++)
        if (module->headers[i].p_type == PT_DYNAMIC)
            return (const void *)(module->bias + module->headers[i].p_vaddr);
    return &empty;
}

const ElfW(Dyn) * loaded_entry(const LoadedModule *module, long tag)
{
    const ElfW(Dyn) *entry = dynamic_section(module);

    while (entry->d_tag != DT_NULL && entry->d_tag != tag)
        entry++;
    return entry;
}

uintptr_t loaded_value(const LoadedModule *module, long tag)
{
    const ElfW(Dyn) *entry = loaded_entry(module, tag);

    return entry->d_tag == tag ? entry->d_un.d_val : 0;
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

        if (header->p_type == PT_GNU_RELRO && address >= page_floor(start) &&
            address < page_floor(end))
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
    const uintptr_t page = page_floor(address);
    const size_t size = address + sizeof value - page;
    const bool locked = !(protection & PROT_WRITE);

    if (locked && system_call(SYS_mprotect, page, size, protection | PROT_WRITE) != 0)
        return false;
    /* In one step, since under injection other threads may be using the word. */
    __atomic_exchange_n((uintptr_t *)address, value, __ATOMIC_SEQ_CST);
    if (protection & PROT_EXEC)
        __builtin___clear_cache((char *)address, (char *)address + sizeof value);
    if (locked)
        system_call(SYS_mprotect, page, size, protection);
    return true;
}

static int find_module(struct dl_phdr_info *info, size_t size, void *data)
{
    LoadedModule *wanted = data;
    const LoadedModule module = loaded_module(info->dlpi_addr, info->dlpi_phdr, info->dlpi_phnum);

    (void)size;
    if (!loaded_holds(&module, wanted->start))
        return false;
    *wanted = module;
    return true;
}

bool loaded_module_at(uintptr_t address, LoadedModule *module)
{
    module->start = address;
    return dl_iterate_phdr(find_module, module);
}
