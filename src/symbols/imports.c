#include "symbols/imports.h"

#include "symbols/elf_file.h"

static void add_slots(Elf_Data *entries, const Facts *facts, bool (*is_wanted)(const char *name),
                      GHashTable *slots)
{
    GElf_Rela relocation;
    GElf_Sym symbol;

    for (int i = 0; elf_file_relocation(entries, i, &relocation); i++)
        if (gelf_getsym(facts->dynsym.entries, (int)GELF_R_SYM(relocation.r_info), &symbol) &&
            symbol.st_name && is_wanted(symbol_table_string(&facts->dynsym, symbol.st_name) ?: ""))
            g_hash_table_add(slots, (void *)relocation.r_offset);
}

static bool is_in_got(Elf *elf, uint64_t address)
{
    Elf_Scn *section = NULL;
    GElf_Shdr header;
    const char *name;

    while (elf_file_next_section(elf, &section, &header, &name))
        if (g_str_has_prefix(name, ".got") && address - header.sh_addr < header.sh_size)
            return true;
    return false;
}

static gboolean is_variable(void *slot, void *value, void *elf)
{
    (void)value;
    return !is_in_got(elf, (uintptr_t)slot);
}

void imports_find(Elf *elf, const Facts *facts, bool (*is_wanted)(const char *name),
                  ImageImports *imports)
{
    Elf_Scn *section = NULL;
    GElf_Shdr header;
    const char *name;

    while (elf_file_next_section(elf, &section, &header, &name)) {
        if ((header.sh_type == SHT_RELA || header.sh_type == SHT_REL) &&
            header.sh_flags & SHF_ALLOC)
            add_slots(elf_getdata(section, NULL), facts, is_wanted, imports->slots);
        if (g_str_has_prefix(name, ".plt")) {
            imports->plt_start = MIN(imports->plt_start ?: UINT64_MAX, header.sh_addr);
            imports->plt_end = MAX(imports->plt_end, header.sh_addr + header.sh_size);
        }
    }
    /* A function pointer that only starts out as an import may be changed later. */
    g_hash_table_foreach_remove(imports->slots, is_variable, elf);
}
