/* The DLLs and functions that a file imports, at its load or at their first call. */
#include "symbols/bisect.h"
#include "symbols/pe/reader.h"

/* In a damaged file, any number of DLLs can share one long table. */
enum { MAX_LIBRARIES = 1024, MAX_IMPORTS = 1 << 17 };

/* IMAGE_IMPORT_DESCRIPTOR */
typedef struct {
    uint32_t names, unused[2], library, slots;
} Descriptor;

/* IMAGE_DELAYLOAD_DESCRIPTOR */
typedef struct {
    uint32_t flags, library, handle, slots, names, unused[3];
} DelayedDescriptor;

void pe_imports_need(PeReader *reader, const char *library)
{
    g_autofree char *name = g_ascii_strdown(library, -1);
    GPtrArray *needed = reader->file->needed;

    if (*name && needed->len < MAX_LIBRARIES &&
        !g_ptr_array_find_with_equal_func(needed, name, g_str_equal, NULL))
        g_ptr_array_add(needed, g_string_chunk_insert(reader->file->strings, name));
}

static void add_library(PeReader *reader, uint32_t library, uint32_t names, uint64_t slot)
{
    enum { HINT_SIZE = 2 };
    const PeFile *pe = &reader->pe;
    const unsigned word_size = pe->arch->word_size;

    pe_imports_need(reader, pe_text(pe_at(pe, library)));
    for (Cursor table = pe_at(pe, names); reader->imports->len < MAX_IMPORTS; slot += word_size) {
        const uint64_t entry = word_size == 8 ? cursor_u64(&table) : cursor_u32(&table);
        const bool is_by_number = entry >> (8 * word_size - 1);

        if (!entry)
            return;

        const PeImport import = { slot, is_by_number ? "" : pe_text(pe_at(pe, entry + HINT_SIZE)) };
        g_array_append_val(reader->imports, import);
    }
}

static int compare_slots(const void *left, const void *right)
{
    const PeImport *a = left, *b = right;

    return (a->slot > b->slot) - (a->slot < b->slot);
}

void pe_imports_read(PeReader *reader)
{
    const PeFile *pe = &reader->pe;
    /* The loader goes by the empty entry at the end, and not by the directory's size. */
    Cursor at_load = pe_at(pe, pe->directories[PE_IMPORTS].address);
    Cursor at_call = pe_at(pe, pe->directories[PE_DELAYED_IMPORTS].address);

    reader->imports = g_array_new(false, false, sizeof(PeImport));
    for (unsigned i = 0; i < MAX_LIBRARIES; i++) {
        Descriptor entry;

        cursor_copy(&at_load, sizeof entry, &entry);
        if (!entry.library)
            break;
        add_library(reader, entry.library, entry.names ?: entry.slots, entry.slots);
    }
    for (unsigned i = 0; i < MAX_LIBRARIES; i++) {
        DelayedDescriptor entry;

        cursor_copy(&at_call, sizeof entry, &entry);
        if (!entry.library)
            break;
        add_library(reader, entry.library, entry.names, entry.slots);
    }
    g_array_sort(reader->imports, compare_slots);
}

static const PeImport *import_of(const PeReader *reader, unsigned index)
{
    return &g_array_index(reader->imports, PeImport, index);
}

bool pe_imports_include(void *data, const char *name)
{
    const PeReader *reader = data;

    for (unsigned i = 0; i < reader->imports->len; i++)
        if (g_str_equal(import_of(reader, i)->name, name))
            return true;
    return false;
}

void pe_imports_find_slots(void *data, bool (*is_wanted)(const char *name), ImageImports *imports)
{
    const PeReader *reader = data;

    for (unsigned i = 0; i < reader->imports->len; i++) {
        const PeImport *import = import_of(reader, i);

        if (*import->name && is_wanted(import->name))
            g_hash_table_insert(imports->slots, (void *)import->slot, (char *)import->name);
    }
}

const char *pe_imports_at(void *data, uint64_t address, bool is_slot)
{
    const PeReader *reader = data;
    const uint64_t slot = is_slot ? address : pdata_stub_slot(&reader->pe.pdata, address);
    const unsigned index = BISECT(i, 0, reader->imports->len, import_of(reader, i)->slot >= slot);

    if (slot && index < reader->imports->len && import_of(reader, index)->slot == slot)
        return import_of(reader, index)->name;
    return is_slot ? "" : NULL;
}
