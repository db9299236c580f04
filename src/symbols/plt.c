#include "symbols/plt.h"

#include "symbols/elf_file.h"

/* The GOT slot that a stub's `jmp *slot` reads, or 0. Prefixes and mold's `mov` may come first. */
static uint64_t slot_of_stub(const Facts *facts, const uint8_t *code, size_t size, uint64_t address)
{
    enum { JUMP = 0xff, BY_ADDRESS = 0x25, BY_EBX = 0xa3, JUMP_BYTES = 6 };

    for (size_t i = 0; i + JUMP_BYTES <= size; i++) {
        int32_t operand;

        if (code[i] != JUMP || (code[i + 1] != BY_ADDRESS && code[i + 1] != BY_EBX))
            continue;
        memcpy(&operand, code + i + 2, sizeof operand);
        if (facts->shown.word_size == 8)
            return address + i + JUMP_BYTES + (uint64_t)operand;
        return (uint32_t)((code[i + 1] == BY_EBX ? facts->plt_got : 0) + (uint64_t)operand);
    }
    return 0;
}

static uint64_t find_slot(Elf *elf, const Facts *facts, uint64_t address)
{
    Elf_Scn *section = NULL;
    GElf_Shdr header;
    const char *name;

    while (elf_file_next_section(elf, &section, &header, &name)) {
        if (address - header.sh_addr >= header.sh_size || !g_str_has_prefix(name, ".plt"))
            continue;

        const Elf_Data *code = elf_rawdata(section, NULL);
        const size_t size = header.sh_entsize == 8 ? 8 : 16;
        const size_t offset = (address - header.sh_addr) / size * size;

        if (code && code->d_buf && offset + size <= code->d_size)
            return slot_of_stub(facts, (const uint8_t *)code->d_buf + offset, size,
                                header.sh_addr + offset);
    }
    return 0;
}

/* Searches from the end, and stops at the relative relocations, which come first and are many. */
static bool find_relocation(Elf_Data *entries, int count, uint64_t slot, GElf_Rela *found)
{
    G_STATIC_ASSERT(R_386_RELATIVE == R_X86_64_RELATIVE);
    GElf_Rel plain;

    for (int i = count - 1; i >= 0; i--) {
        if (gelf_getrel(entries, i, &plain))
            *found = (GElf_Rela){ .r_offset = plain.r_offset, .r_info = plain.r_info };
        else if (!gelf_getrela(entries, i, found))
            return false;
        if (GELF_R_TYPE(found->r_info) == R_X86_64_RELATIVE)
            return false;
        if (found->r_offset == slot)
            return true;
    }
    return false;
}

const char *plt_target(Elf *elf, const Facts *facts, const SymbolIndex *symbols, uint64_t address)
{
    const uint64_t slot = find_slot(elf, facts, address);
    Elf_Scn *section = NULL;
    GElf_Shdr header;
    GElf_Rela relocation;
    GElf_Sym entry;
    ImageSymbol resolver;

    while (slot && elf_file_next_section(elf, &section, &header, NULL)) {
        if ((header.sh_type != SHT_RELA && header.sh_type != SHT_REL) || !header.sh_entsize ||
            !find_relocation(elf_getdata(section, NULL), (int)(header.sh_size / header.sh_entsize),
                             slot, &relocation))
            continue;
        if (gelf_getsym(facts->dynsym.entries, (int)GELF_R_SYM(relocation.r_info), &entry) &&
            entry.st_name)
            return symbol_table_string(&facts->dynsym, entry.st_name);
        /* An indirect function of this same file: the addend is its resolver. */
        if (symbol_index_find(symbols, (uint64_t)relocation.r_addend, &resolver))
            return resolver.name;
    }
    return NULL;
}
