#include "symbols/plt.h"

#include "symbols/elf_file.h"

static uint64_t find_slot(Elf *elf, const Facts *facts, uint64_t address)
{
    CodeSection section;

    return elf_file_code_section_at(elf, address, &section) &&
                   g_str_has_prefix(section.name, ".plt")
               ? arch_plt_slot(facts->shown.arch, &section, address - section.address,
                               facts->plt_got)
               : 0;
}

/* Searches from the end, and stops at the relative relocations, which come first and are many. */
static bool find_relocation(const Arch *arch, Elf_Data *entries, int count, uint64_t slot,
                            GElf_Rela *found)
{
    for (int i = count - 1; i >= 0; i--) {
        if (!elf_file_relocation(entries, i, found) ||
            GELF_R_TYPE(found->r_info) == arch->relative_relocation)
            return false;
        if (found->r_offset == slot)
            return true;
    }
    return false;
}

static const char *slot_target(Elf *elf, const Facts *facts, const SymbolIndex *symbols,
                               uint64_t slot)
{
    Elf_Scn *section = NULL;
    GElf_Shdr header;
    GElf_Rela relocation;
    GElf_Sym entry;
    ImageSymbol resolver;

    while (slot && elf_file_next_section(elf, &section, &header, NULL)) {
        if ((header.sh_type != SHT_RELA && header.sh_type != SHT_REL) || !header.sh_entsize ||
            !find_relocation(facts->shown.arch, elf_getdata(section, NULL),
                             (int)(header.sh_size / header.sh_entsize), slot, &relocation))
            continue;
        if (gelf_getsym(facts->dynsym.entries, (int)GELF_R_SYM(relocation.r_info), &entry) &&
            entry.st_name)
            return symbol_table_string(&facts->dynsym, entry.st_name);
        /* An indirect function of this same file: the addend is its resolver. */
        if (symbols && symbol_index_find(symbols, (uint64_t)relocation.r_addend, &resolver))
            return resolver.name;
    }
    return NULL;
}

const char *plt_target(Elf *elf, const Facts *facts, const SymbolIndex *symbols, uint64_t address)
{
    return slot_target(elf, facts, symbols, find_slot(elf, facts, address));
}

const char *plt_import_at(Elf *elf, const Facts *facts, uint64_t address, bool is_slot)
{
    const uint64_t slot = is_slot ? address : find_slot(elf, facts, address);

    return slot ? slot_target(elf, facts, NULL, slot) ?: "" : NULL;
}
