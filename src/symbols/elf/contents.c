/* What a file has at an address, by its sections and relocations. */
#include "symbols/elf/reader.h"

/* The section's bytes from `address` on; NULL if the file has none. */
static const char *bytes_at(Elf_Scn *section, const GElf_Shdr *header, uint64_t address,
                            size_t *size)
{
    const Elf_Data *data = header->sh_type == SHT_PROGBITS ? elf_rawdata(section, NULL) : NULL;
    const uint64_t offset = address - header->sh_addr;

    if (!data || !data->d_buf || offset >= data->d_size)
        return NULL;
    *size = data->d_size - offset;
    return (const char *)data->d_buf + offset;
}

static bool is_linkers(const GElf_Shdr *header, const char *name)
{
    return (header->sh_type != SHT_PROGBITS && header->sh_type != SHT_NOBITS) ||
           g_str_has_prefix(name, ".eh_frame") || g_str_has_prefix(name, ".got") ||
           g_str_equal(name, ".gcc_except_table");
}

ImageContent contents_at(void *data, uint64_t address)
{
    Elf *elf = ((ElfReader *)data)->for_rules;
    GElf_Shdr header;
    const char *name;
    Elf_Scn *section = elf_file_section_at(elf, address, SHF_ALLOC, &header, &name);
    size_t size;

    if (!section)
        return (ImageContent){ elf_nextscn(elf, NULL) ? CONTENT_NONE : CONTENT_UNKNOWN };
    if (is_linkers(&header, name))
        return (ImageContent){ CONTENT_NONE };
    if (header.sh_flags & SHF_EXECINSTR)
        return (ImageContent){ CONTENT_CODE };
    if (header.sh_flags & SHF_WRITE)
        return (ImageContent){ g_str_has_prefix(name, ".data.rel.ro") ? CONTENT_CONSTANT
                                                                      : CONTENT_VARIABLE };

    const char *bytes = bytes_at(section, &header, address, &size);
    return image_content_of_constant(bytes, bytes ? size : 0);
}

typedef bool RelocationTest(const GElf_Rela *relocation, uint64_t address, const void *data);

/* Goes through the dynamic relocations, apart from those for calls through the PLT. */
static bool any_relocation(Elf *elf, RelocationTest *test, uint64_t address, const void *data)
{
    Elf_Scn *section = NULL;
    GElf_Shdr header;
    const char *name;

    while (elf_file_next_section(elf, &section, &header, &name)) {
        if ((header.sh_type != SHT_RELA && header.sh_type != SHT_REL) ||
            !(header.sh_flags & SHF_ALLOC) || g_str_has_suffix(name, ".plt"))
            continue;

        Elf_Data *entries = elf_getdata(section, NULL);
        GElf_Rela relocation;
        for (int i = 0; elf_file_relocation(entries, i, &relocation); i++)
            if (test(&relocation, address, data))
                return true;
    }
    return false;
}

static bool stores_own_address(const GElf_Rela *relocation, uint64_t address, const void *data)
{
    (void)data;
    return relocation->r_offset == address && (uint64_t)relocation->r_addend == address;
}

bool contents_points_to_itself(void *data, uint64_t address)
{
    const ElfReader *reader = data;
    const size_t word_size = reader->file->facts.word_size;
    GElf_Shdr header;
    Elf_Scn *section = elf_file_section_at(reader->for_rules, address, SHF_ALLOC, &header, NULL);
    size_t size;

    if (!section)
        return false;

    /* Depending on the kind of relocation, the value is in its place or in the relocation. */
    const char *bytes = bytes_at(section, &header, address, &size);
    return bytes && size >= word_size &&
           (memcmp(bytes, &address, word_size) == 0 ||
            any_relocation(reader->for_rules, stores_own_address, address, NULL));
}

static bool names_address(const GElf_Rela *relocation, uint64_t address, const void *dynsym)
{
    const unsigned index = (unsigned)GELF_R_SYM(relocation->r_info);
    GElf_Sym entry;

    return index && symbol_table_definition(dynsym, index, &entry) && entry.st_value == address;
}

bool contents_takes_address(void *data, uint64_t address)
{
    const ElfReader *reader = data;

    return any_relocation(reader->for_rules, names_address, address, &reader->dynsym);
}
