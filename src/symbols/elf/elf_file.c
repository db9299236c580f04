#include "symbols/elf/elf_file.h"

#include <elfutils/libdwelf.h>
#include <libdeflate.h>
#include <zstd.h>

static Elf *keep_if_elf(Elf *elf)
{
    GElf_Ehdr header;

    if (elf_kind(elf) == ELF_K_ELF && gelf_getehdr(elf, &header))
        return elf;
    elf_end(elf);
    return NULL;
}

Elf *elf_file_map(int fd)
{
    elf_version(EV_CURRENT);
    Elf *elf = keep_if_elf(elf_begin(fd, ELF_C_READ_MMAP, NULL));

    /* Reads nothing unless the file could not be mapped. */
    if (elf)
        elf_cntl(elf, ELF_C_FDREAD);
    return elf;
}

Elf *elf_file_wrap(void *bytes, size_t size)
{
    elf_version(EV_CURRENT);
    return keep_if_elf(elf_memory(bytes, size));
}

const Arch *elf_file_arch(Elf *elf)
{
    GElf_Ehdr header;

    return gelf_getehdr(elf, &header) && header.e_ident[EI_DATA] == ELFDATA2LSB
               ? arch_of_elf(header.e_machine, header.e_ident[EI_CLASS])
               : NULL;
}

static const char *name_of(Elf *elf, const GElf_Shdr *header)
{
    size_t names;

    return elf_getshdrstrndx(elf, &names) == 0 ? elf_strptr(elf, names, header->sh_name) ?: "" : "";
}

bool elf_file_next_section(Elf *elf, Elf_Scn **section, GElf_Shdr *header, const char **name)
{
    *section = elf_nextscn(elf, *section);
    if (!*section || !gelf_getshdr(*section, header))
        return false;
    if (name)
        *name = name_of(elf, header);
    return true;
}

bool elf_file_has_section(Elf *elf, const char *name)
{
    Elf_Scn *section = NULL;
    GElf_Shdr header;
    const char *found;

    while (elf_file_next_section(elf, &section, &header, &found))
        if (header.sh_type != SHT_NOBITS && g_str_equal(found, name))
            return true;
    return false;
}

void elf_file_limit_debug_sections(Elf *elf, bool (*is_wanted)(const char *kind))
{
    Elf_Scn *section = NULL;
    GElf_Shdr header;
    const char *name;

    while (elf_file_next_section(elf, &section, &header, &name)) {
        if ((g_str_has_prefix(name, ".debug_") || g_str_has_prefix(name, ".zdebug_")) &&
            !is_wanted(strchr(name, '_') + 1)) {
            header.sh_type = SHT_NOBITS;
            gelf_update_shdr(section, &header);
        }
    }
}

/* NULL on any failure, which leaves the section to libelf. */
static void *inflate_section(Elf *elf, Elf_Scn *section, struct libdeflate_decompressor *inflater)
{
    enum { BEST_RATIO = 1032 /* of deflate */, COMPRESSED_BY_ZSTD = 2 };
    const size_t skipped = gelf_fsize(elf, ELF_T_CHDR, 1, EV_CURRENT);
    Elf_Data *data = elf_getdata(section, NULL);
    GElf_Chdr header;

    if (!data || !gelf_getchdr(section, &header) ||
        (header.ch_type != ELFCOMPRESS_ZLIB && header.ch_type != COMPRESSED_BY_ZSTD) ||
        header.ch_size / BEST_RATIO > data->d_size)
        return NULL;

    g_autofree void *bytes = g_try_malloc(header.ch_size);
    const char *packed = (const char *)data->d_buf + skipped;
    const size_t size = data->d_size - skipped;
    if (!bytes || (header.ch_type == COMPRESSED_BY_ZSTD
                       ? ZSTD_decompress(bytes, header.ch_size, packed, size) != header.ch_size
                       : libdeflate_zlib_decompress(inflater, packed, size, bytes, header.ch_size,
                                                    NULL) != LIBDEFLATE_SUCCESS))
        return NULL;
    data->d_buf = bytes;
    data->d_size = header.ch_size;
    data->d_type = ELF_T_BYTE;
    return g_steal_pointer(&bytes);
}

void elf_file_inflate_sections(Elf *elf, GPtrArray *buffers)
{
    struct libdeflate_decompressor *inflater = libdeflate_alloc_decompressor();
    Elf_Scn *section = NULL;
    GElf_Shdr header;

    while (inflater && elf_file_next_section(elf, &section, &header, NULL)) {
        void *bytes = header.sh_flags & SHF_COMPRESSED && header.sh_type == SHT_PROGBITS
                          ? inflate_section(elf, section, inflater)
                          : NULL;

        if (bytes) {
            g_ptr_array_add(buffers, bytes);
            header.sh_flags &= ~(GElf_Xword)SHF_COMPRESSED;
            gelf_update_shdr(section, &header);
        }
    }
    libdeflate_free_decompressor(inflater);
}

char *build_id_to_hex(const void *bytes, ssize_t size)
{
    GString *hex = g_string_new("");

    for (ssize_t i = 0; i < size; i++)
        g_string_append_printf(hex, "%02x", ((const uint8_t *)bytes)[i]);
    return g_string_free(hex, FALSE);
}

char *elf_file_build_id(Elf *elf)
{
    const void *bytes = NULL;
    const ssize_t size = dwelf_elf_gnu_build_id(elf, &bytes);

    return build_id_to_hex(bytes, size);
}

Elf_Scn *elf_file_section_at(Elf *elf, uint64_t address, GElf_Xword flag, GElf_Shdr *header,
                             const char **name)
{
    for (Elf_Scn *section = NULL; elf_file_next_section(elf, &section, header, NULL);) {
        if (!(header->sh_flags & flag) || header->sh_flags & SHF_TLS ||
            address - header->sh_addr >= header->sh_size)
            continue;
        if (name)
            *name = name_of(elf, header);
        return section;
    }
    return NULL;
}

bool elf_file_code_section_at(Elf *elf, uint64_t address, CodeSection *found)
{
    GElf_Shdr header;
    const char *name;
    Elf_Scn *section = elf_file_section_at(elf, address, SHF_EXECINSTR, &header, &name);
    const Elf_Data *code = section ? elf_rawdata(section, NULL) : NULL;

    if (!code || !code->d_buf || code->d_size != header.sh_size)
        return false;
    *found = (CodeSection){ name, code->d_buf, header.sh_addr, header.sh_size, header.sh_entsize };
    return true;
}

bool elf_file_relocation(Elf_Data *entries, int index, GElf_Rela *found)
{
    GElf_Rel plain;

    if (!gelf_getrel(entries, index, &plain))
        return gelf_getrela(entries, index, found);
    *found = (GElf_Rela){ .r_offset = plain.r_offset, .r_info = plain.r_info };
    return true;
}
