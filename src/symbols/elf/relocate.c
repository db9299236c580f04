/* JITs register relocatable objects: each section has its address, and nothing else is set. */
#include "symbols/elf/reader.h"

static void place_symbols(Elf *elf, const SymbolTable *symtab)
{
    GElf_Sym entry;
    GElf_Shdr home;

    for (int i = 0; gelf_getsym(symtab->entries, i, &entry); i++) {
        if (entry.st_shndx < SHN_LORESERVE &&
            gelf_getshdr(elf_getscn(elf, entry.st_shndx), &home) && home.sh_flags & SHF_ALLOC) {
            entry.st_value += home.sh_addr;
            gelf_update_sym(symtab->entries, i, &entry);
        }
    }
}

static void apply_relocations(const Arch *arch, const SymbolTable *symtab, Elf_Data *entries,
                              Elf_Scn *target)
{
    const Elf_Data *contents = elf_rawdata(target, NULL);
    GElf_Shdr header;
    GElf_Rela relocation;
    GElf_Sym symbol;

    if (!entries || !contents || !contents->d_buf || !gelf_getshdr(target, &header) ||
        header.sh_flags & (SHF_EXECINSTR | SHF_COMPRESSED))
        return;
    for (int i = 0; elf_file_relocation(entries, i, &relocation); i++) {
        const RelocationField field = arch_relocation_field(arch, GELF_R_TYPE(relocation.r_info));
        uint64_t value = (uint64_t)relocation.r_addend;

        if (relocation.r_offset > contents->d_size ||
            field.size > contents->d_size - relocation.r_offset ||
            !gelf_getsym(symtab->entries, (int)GELF_R_SYM(relocation.r_info), &symbol))
            continue;

        char *place = (char *)contents->d_buf + relocation.r_offset;

        if (entries->d_type == ELF_T_REL)
            memcpy(&value, place, field.size);
        value += symbol.st_value - (field.is_relative ? header.sh_addr + relocation.r_offset : 0);
        memcpy(place, &value, field.size);
    }
}

void relocate_object(void *bytes, size_t size)
{
    Elf *elf = elf_file_wrap(bytes, size);
    const Arch *arch = elf_file_arch(elf);
    Elf_Scn *section = NULL;
    GElf_Ehdr file;
    GElf_Shdr header;

    if (arch && gelf_getehdr(elf, &file) && file.e_type == ET_REL) {
        const SymbolTable symtab = symbol_table_from_section(elf, SHT_SYMTAB);

        place_symbols(elf, &symtab);
        while (elf_file_next_section(elf, &section, &header, NULL))
            if (header.sh_type == SHT_RELA || header.sh_type == SHT_REL)
                apply_relocations(arch, &symtab, elf_getdata(section, NULL),
                                  elf_getscn(elf, header.sh_info));
    }
    elf_end(elf);
}
