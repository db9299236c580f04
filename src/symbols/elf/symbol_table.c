#include "symbols/elf/symbol_table.h"

#include "symbols/elf/elf_file.h"

SymbolTable symbol_table_from_data(Elf *elf, Elf_Data *entries, const Elf_Data *strings,
                                   bool is_dynamic)
{
    SymbolTable table = { .is_dynamic = is_dynamic };

    if (!strings || !strings->d_buf)
        return table;

    /* Every string must end inside the table. */
    const char *last = memrchr(strings->d_buf, '\0', strings->d_size);

    table.strings = strings->d_buf;
    table.strings_size = last ? (size_t)(last - table.strings) + 1 : 0;
    if (entries && entries->d_buf) {
        table.entries = entries;
        table.count = (unsigned)(entries->d_size / gelf_fsize(elf, ELF_T_SYM, 1, EV_CURRENT));
    }
    return table;
}

SymbolTable symbol_table_from_section(Elf *elf, unsigned type)
{
    Elf_Scn *section = NULL;
    GElf_Shdr header;

    while (elf_file_next_section(elf, &section, &header, NULL))
        if (header.sh_type == type)
            return symbol_table_from_data(elf, elf_getdata(section, NULL),
                                          elf_getdata(elf_getscn(elf, header.sh_link), NULL),
                                          type == SHT_DYNSYM);
    return (SymbolTable){ 0 };
}

const char *symbol_table_string(const SymbolTable *table, uint64_t offset)
{
    return offset < table->strings_size ? table->strings + offset : "";
}

bool symbol_table_definition(const SymbolTable *table, unsigned index, GElf_Sym *entry)
{
    if (!gelf_getsym(table->entries, (int)index, entry) || entry->st_name == 0 ||
        entry->st_shndx == SHN_UNDEF || entry->st_shndx == SHN_ABS)
        return false;

    const unsigned type = GELF_ST_TYPE(entry->st_info);

    /* A unique thread-local symbol pins its library like any other. */
    return type == STT_FUNC || type == STT_GNU_IFUNC || type == STT_OBJECT || type == STT_NOTYPE ||
           GELF_ST_BIND(entry->st_info) == STB_GNU_UNIQUE;
}

ImageSymbol symbol_table_describe(const SymbolTable *table, const GElf_Sym *entry)
{
    const char *name = symbol_table_string(table, entry->st_name);
    const char *version = table->is_dynamic ? NULL : strchr(name, '@');
    const unsigned type = GELF_ST_TYPE(entry->st_info);
    const unsigned binding = GELF_ST_BIND(entry->st_info);

    if (version) {
        g_autofree char *bare = g_strndup(name, (size_t)(version - name));

        name = g_intern_string(bare);
    }
    return (ImageSymbol){ .name = name,
                          .address = entry->st_value,
                          .size = entry->st_size,
                          .is_function = type == STT_FUNC || type == STT_GNU_IFUNC,
                          .is_indirect = type == STT_GNU_IFUNC,
                          .is_unique = binding == STB_GNU_UNIQUE,
                          .is_exported = table->is_dynamic && binding != STB_LOCAL };
}
