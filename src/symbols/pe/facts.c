/* What the loader and a debugger would learn from a file's headers. */
#include "symbols/pe/pdb.h"
#include "symbols/pe/reader.h"

/* IMAGE_DEBUG_DIRECTORY */
typedef struct {
    uint32_t unused[3];
    uint32_t type, size, address, file_offset;
} DebugEntry;

static void add_segments(ImageFile *file, const PeFile *pe)
{
    image_file_add_segment(file,
                           (ImageSegment){ .size = pe->header_size, .file_size = pe->header_size });
    for (unsigned i = 0; i < pe->section_count; i++) {
        const PeSection *section = &pe->sections[i];

        image_file_add_segment(file, (ImageSegment){ section->address, section->size,
                                                     section->file_offset, section->file_size,
                                                     section->writable, section->executable });
        if (section->executable)
            file->facts.code_end = section->address + section->size;
    }
}

static void read_pdb_reference(PeReader *reader)
{
    enum { CODEVIEW = 2 };
    ImageFile *file = reader->file;
    DebugEntry entry;

    for (Cursor entries = pe_directory(&reader->pe, PE_DEBUG); entries.left >= sizeof entry;) {
        cursor_copy(&entries, sizeof entry, &entry);

        Cursor record = pe_at_offset(&reader->pe, entry.file_offset);
        const char *signature = cursor_take(&record, 4);
        const uint8_t *guid = cursor_take(&record, PDB_GUID_SIZE);
        const uint32_t age = cursor_u32(&record);
        if (entry.type != CODEVIEW || record.failed || memcmp(signature, "RSDS", 4) != 0)
            continue;

        g_autofree char *build_id = pdb_build_id(guid, age);
        file->facts.build_id = g_string_chunk_insert(file->strings, build_id);
        /* GNU ld writes such a record for --build-id, with no name in it. */
        if (*pe_text(record))
            reader->pdb_path = g_string_chunk_insert(file->strings, pe_text(record));
        return;
    }
}

/* An assembly that also has native code of its own is a library like any other. */
static bool is_managed(const PeFile *pe)
{
    enum { FLAGS_OFFSET = 16, IL_ONLY = 1, PRECOMPILED = 4 };
    Cursor header = pe_directory(pe, PE_MANAGED);

    cursor_take(&header, FLAGS_OFFSET);
    return cursor_u32(&header) & (IL_ONLY | PRECOMPILED);
}

static bool lacks_directory(const PeFile *pe, PeDirectoryKind kind)
{
    return pe->directories[kind].address &&
           pe_directory(pe, kind).left < pe->directories[kind].size;
}

static const char *find_damage(const PeFile *pe)
{
    if (pe->lacks_sections)
        return "its sections overlap, or lie outside it";
    for (unsigned i = 0; i < pe->section_count; i++)
        if (pe->sections[i].file_offset + pe->sections[i].file_size > pe->size)
            return "it is cut short";
    if (lacks_directory(pe, PE_EXCEPTIONS))
        return "its unwind table lies outside its sections";
    if (!pdata_is_in_order(&pe->pdata))
        return "its unwind table is out of order";
    if (lacks_directory(pe, PE_EXPORTS))
        return "its export table lies outside its sections";
    if (pe->symbol_count && pe->symbols_offset + pe->symbol_count * COFF_SYMBOL_SIZE > pe->size)
        return "its symbol table lies outside the file";
    return NULL;
}

void pe_facts_read(PeReader *reader)
{
    enum { DOS_PROGRAM = 0x40, MAX_MARK = 32 };
    ImageFile *file = reader->file;
    const PeFile *pe = &reader->pe;
    Cursor stub = pe_at_offset(pe, DOS_PROGRAM);

    stub.left = MIN(stub.left, MAX_MARK);
    file->facts = (ImageFacts){ .arch = pe->arch,
                                .word_size = pe->arch->word_size,
                                .build_id = "",
                                .is_program = !pe->is_library,
                                .is_managed = is_managed(pe),
                                .mark = g_string_chunk_insert(file->strings, pe_text(stub)),
                                .damage = find_damage(pe) };
    add_segments(file, pe);
    read_pdb_reference(reader);
}
