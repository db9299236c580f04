#include "symbols/relocate.h"

#include "symbols/elf_file.h"
#include "symbols/symbol_table.h"

typedef struct {
    unsigned size; /* 0 for a type that tables do not use */
    bool is_relative;
} Field;

static Field field_of(Elf *elf, uint64_t type)
{
    if (gelf_getclass(elf) == ELFCLASS32)
        return (Field){ type == R_386_32 || type == R_386_PC32 ? 4 : 0, type == R_386_PC32 };
    if (type == R_X86_64_64 || type == R_X86_64_PC64)
        return (Field){ 8, type == R_X86_64_PC64 };
    if (type == R_X86_64_32 || type == R_X86_64_32S || type == R_X86_64_PC32)
        return (Field){ 4, type == R_X86_64_PC32 };
    return (Field){ 0 };
}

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

static bool read_relocation(Elf_Data *entries, int index, GElf_Rela *relocation)
{
    GElf_Rel plain;

    if (entries->d_type == ELF_T_RELA)
        return gelf_getrela(entries, index, relocation);
    if (!gelf_getrel(entries, index, &plain))
        return false;
    *relocation = (GElf_Rela){ .r_offset = plain.r_offset, .r_info = plain.r_info };
    return true;
}

static void apply_relocations(Elf *elf, const SymbolTable *symtab, Elf_Data *entries,
                              Elf_Scn *target)
{
    const Elf_Data *contents = elf_rawdata(target, NULL);
    GElf_Shdr header;
    GElf_Rela relocation;
    GElf_Sym symbol;

    if (!entries || !contents || !contents->d_buf || !gelf_getshdr(target, &header) ||
        header.sh_flags & (SHF_EXECINSTR | SHF_COMPRESSED))
        return;
    for (int i = 0; read_relocation(entries, i, &relocation); i++) {
        const Field field = field_of(elf, GELF_R_TYPE(relocation.r_info));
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
    Elf_Scn *section = NULL;
    GElf_Ehdr file;
    GElf_Shdr header;

    if (gelf_getehdr(elf, &file) && file.e_type == ET_REL) {
        const SymbolTable symtab = symbol_table_from_section(elf, SHT_SYMTAB);

        place_symbols(elf, &symtab);
        while (elf_file_next_section(elf, &section, &header, NULL))
            if (header.sh_type == SHT_RELA || header.sh_type == SHT_REL)
                apply_relocations(elf, &symtab, elf_getdata(section, NULL),
                                  elf_getscn(elf, header.sh_info));
    }
    elf_end(elf);
}
