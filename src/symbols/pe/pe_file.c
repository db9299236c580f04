#include "symbols/pe/pe_file.h"

#include <stdlib.h>

#include "symbols/bisect.h"

enum { MAX_NAME = 8192 };

/* IMAGE_FILE_HEADER, with the signature before it. */
typedef struct {
    char signature[4];
    uint16_t machine, section_count;
    uint32_t time, symbols_offset, symbol_count;
    uint16_t optional_size, flags;
} FileHeader;

/* IMAGE_SECTION_HEADER */
typedef struct {
    char name[8];
    uint32_t size, address, file_size, file_offset;
    uint32_t unused[3];
    uint32_t flags;
} SectionHeader;

Cursor pe_at_offset(const PeFile *pe, uint64_t offset)
{
    return offset < pe->size ? (Cursor){ pe->bytes + offset, pe->size - offset }
                             : (Cursor){ .failed = true };
}

const PeSection *pe_section_at(const PeFile *pe, uint64_t address)
{
    const unsigned count = BISECT(i, 0, pe->section_count, pe->sections[i].address > address);
    const PeSection *section = count ? &pe->sections[count - 1] : NULL;

    return section && address - section->address < section->size ? section : NULL;
}

Cursor pe_at(const PeFile *pe, uint64_t address)
{
    const PeSection *section = pe_section_at(pe, address);

    if (!section || address - section->address >= section->file_size)
        return (Cursor){ .failed = true };

    const uint64_t offset = address - section->address;
    Cursor cursor = pe_at_offset(pe, section->file_offset + offset);
    cursor.left = MIN(cursor.left, section->file_size - offset);
    return cursor;
}

Cursor pe_directory(const PeFile *pe, PeDirectoryKind kind)
{
    Cursor cursor = pe_at(pe, pe->directories[kind].address);

    cursor.left = MIN(cursor.left, pe->directories[kind].size);
    return cursor;
}

const char *pe_text(Cursor cursor)
{
    cursor.left = MIN(cursor.left, MAX_NAME);
    return cursor_text(&cursor);
}

const char *pe_long_name(const PeFile *pe, uint64_t offset)
{
    return pe_text(
        pe_at_offset(pe, pe->symbols_offset + pe->symbol_count * COFF_SYMBOL_SIZE + offset));
}

static bool read_optional_header(PeFile *pe, Cursor header)
{
    enum { NARROW = 0x10b, WIDE = 0x20b };
    const bool is_wide = pe->arch->word_size == 8;

    if (cursor_u16(&header) != (is_wide ? WIDE : NARROW))
        return false;
    cursor_take(&header, is_wide ? 22 : 26); /* sizes, and the entry point */
    pe->preferred_base = is_wide ? cursor_u64(&header) : cursor_u32(&header);
    cursor_take(&header, 24); /* alignments and versions */
    pe->image_size = cursor_u32(&header);
    pe->header_size = cursor_u32(&header);
    cursor_take(&header, 12 + 4 * (size_t)pe->arch->word_size); /* flags, the stack and the heap */

    const uint32_t count = cursor_u32(&header);
    if (header.failed)
        return false;
    for (unsigned i = 0; i < MIN(count, PE_DIRECTORY_COUNT); i++)
        cursor_copy(&header, sizeof(PeDirectory), &pe->directories[i]);
    return true;
}

static PeSection section_of(const PeFile *pe, const SectionHeader *header)
{
    enum { SECTOR = 512 };
    const uint32_t executable = UINT32_C(1) << 29, writable = UINT32_C(1) << 31;
    const uint64_t size = MIN(header->size ?: header->file_size, pe->image_size - header->address);
    g_autofree char *name = g_strndup(header->name, sizeof header->name);

    return (PeSection){
        .name = g_strdup(*name == '/' ? pe_long_name(pe, strtoul(name + 1, NULL, 10)) : name),
        .address = header->address,
        .size = size,
        .file_offset = header->file_offset - header->file_offset % SECTOR,
        .file_size = header->file_offset ? MIN(header->file_size, size) : 0,
        .writable = header->flags & writable,
        .executable = header->flags & executable,
    };
}

static bool read_sections(PeFile *pe, Cursor table, unsigned count)
{
    uint64_t end = 1;

    if (table.left / sizeof(SectionHeader) < count)
        return false;
    pe->sections = g_new0(PeSection, count);
    while (pe->section_count < count) {
        SectionHeader header;

        cursor_copy(&table, sizeof header, &header);
        pe->lacks_sections = header.address < end || header.address > pe->image_size;
        if (pe->lacks_sections)
            break;
        pe->sections[pe->section_count] = section_of(pe, &header);
        end = header.address + pe->sections[pe->section_count++].size;
    }
    pe->header_size =
        MIN(pe->header_size, pe->section_count ? pe->sections[0].address : pe->image_size);
    return true;
}

static const uint8_t *read_for_pdata(const void *pe, uint64_t address, size_t *size)
{
    const Cursor cursor = pe_at(pe, address);

    *size = cursor.left;
    return cursor.next;
}

bool pe_file_read(PeFile *pe, const uint8_t *bytes, size_t size)
{
    enum { HEADER_POINTER = 0x3c, IS_DLL = 0x2000 };
    FileHeader header;

    *pe = (PeFile){ bytes, size };

    Cursor cursor = pe_at_offset(pe, HEADER_POINTER);
    cursor = pe_at_offset(pe, cursor_u32(&cursor));
    cursor_copy(&cursor, sizeof header, &header);
    pe->arch = arch_of_pe(header.machine);
    pe->is_library = header.flags & IS_DLL;
    pe->symbols_offset = header.symbols_offset;
    pe->symbol_count = header.symbols_offset ? header.symbol_count : 0;

    const Cursor optional = { cursor_take(&cursor, header.optional_size), header.optional_size };
    if (cursor.failed || memcmp(header.signature, "PE\0\0", 4) != 0 || !pe->arch ||
        !read_optional_header(pe, optional) || !read_sections(pe, cursor, header.section_count))
        return false;

    const Cursor entries = pe_directory(pe, PE_EXCEPTIONS);
    pe->pdata =
        (Pdata){ entries.next, pe->arch->word_size == 8 ? entries.left : 0, read_for_pdata, pe };
    return true;
}

void pe_file_clear(PeFile *pe)
{
    for (unsigned i = 0; i < pe->section_count; i++)
        g_free(pe->sections[i].name);
    g_free(pe->sections);
}
