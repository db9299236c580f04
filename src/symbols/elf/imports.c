/* Where a file's code finds the functions that it imports. Stubs in the procedure linkage table
 * have no symbols: they are named after where they lead. */
#include "symbols/elf/reader.h"

bool imports_include(void *data, const char *name)
{
    const SymbolTable *table = &((ElfReader *)data)->dynsym;
    GElf_Sym entry;

    for (unsigned i = 1; i < table->count; i++)
        if (gelf_getsym(table->entries, (int)i, &entry) && entry.st_shndx == SHN_UNDEF &&
            g_str_equal(symbol_table_string(table, entry.st_name), name))
            return true;
    return false;
}

/* NULL if the relocation names no symbol. */
static const char *symbol_of(const ElfReader *reader, const GElf_Rela *relocation)
{
    GElf_Sym entry;

    return gelf_getsym(reader->dynsym.entries, (int)GELF_R_SYM(relocation->r_info), &entry) &&
                   entry.st_name
               ? symbol_table_string(&reader->dynsym, entry.st_name)
               : NULL;
}

/* A function pointer elsewhere only starts out as an import, and may be changed later. */
static bool is_in_got_or_code(Elf *elf, uint64_t address)
{
    GElf_Shdr header;
    const char *name;

    return elf_file_section_at(elf, address, SHF_ALLOC, &header, &name) &&
           (g_str_has_prefix(name, ".got") || header.sh_flags & SHF_EXECINSTR);
}

static void add_slots(const ElfReader *reader, Elf_Data *entries,
                      bool (*is_wanted)(const char *name), GHashTable *slots)
{
    GElf_Rela relocation;

    for (int i = 0; elf_file_relocation(entries, i, &relocation); i++) {
        const char *name = symbol_of(reader, &relocation);

        if (name && is_wanted(name) && is_in_got_or_code(reader->for_rules, relocation.r_offset))
            g_hash_table_insert(slots, (void *)relocation.r_offset, (char *)name);
    }
}

void imports_find_slots(void *data, bool (*is_wanted)(const char *name), ImageImports *imports)
{
    const ElfReader *reader = data;
    Elf_Scn *section = NULL;
    GElf_Shdr header;
    const char *name;

    while (elf_file_next_section(reader->for_rules, &section, &header, &name)) {
        if ((header.sh_type == SHT_RELA || header.sh_type == SHT_REL) &&
            header.sh_flags & SHF_ALLOC)
            add_slots(reader, elf_getdata(section, NULL), is_wanted, imports->slots);
        if (g_str_equal(name, ".got.plt") || g_str_equal(name, ".got"))
            imports->got = reader->plt_got ?: header.sh_addr;
        if (g_str_has_prefix(name, ".plt")) {
            imports->plt_start = MIN(imports->plt_start ?: UINT64_MAX, header.sh_addr);
            imports->plt_end = MAX(imports->plt_end, header.sh_addr + header.sh_size);
        }
    }
}

static uint64_t find_slot(Elf *elf, const ElfReader *reader, uint64_t address)
{
    CodeSection section;

    return elf_file_code_section_at(elf, address, &section) &&
                   g_str_has_prefix(section.name, ".plt")
               ? arch_plt_slot(reader->file->facts.arch, &section, address - section.address,
                               reader->plt_got)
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

static const char *slot_target(Elf *elf, const ElfReader *reader, const SymbolIndex *symbols,
                               uint64_t slot)
{
    Elf_Scn *section = NULL;
    GElf_Shdr header;
    GElf_Rela relocation;
    ImageSymbol resolver;

    while (slot && elf_file_next_section(elf, &section, &header, NULL)) {
        if ((header.sh_type != SHT_RELA && header.sh_type != SHT_REL) || !header.sh_entsize ||
            !find_relocation(reader->file->facts.arch, elf_getdata(section, NULL),
                             (int)(header.sh_size / header.sh_entsize), slot, &relocation))
            continue;
        if (symbol_of(reader, &relocation))
            return symbol_of(reader, &relocation);
        /* An indirect function of this same file: the addend is its resolver. */
        if (symbols && symbol_index_find(symbols, (uint64_t)relocation.r_addend, &resolver))
            return resolver.name;
    }
    return NULL;
}

const char *imports_stub_target(const ElfReader *reader, uint64_t address)
{
    return slot_target(reader->for_names, reader, reader->symbols,
                       find_slot(reader->for_names, reader, address));
}

const char *imports_at(void *data, uint64_t address, bool is_slot)
{
    const ElfReader *reader = data;
    const uint64_t slot = is_slot ? address : find_slot(reader->for_rules, reader, address);

    return slot ? slot_target(reader->for_rules, reader, NULL, slot) ?: "" : NULL;
}
