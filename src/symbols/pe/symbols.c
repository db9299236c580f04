/* A file's exports, and the COFF symbols that MinGW leaves in it. Neither kind has a size. */
#include "symbols/bisect.h"
#include "symbols/pe/reader.h"

/* IMAGE_EXPORT_DIRECTORY */
typedef struct {
    uint32_t unused[6];
    uint32_t name_count, addresses, names, indices;
} ExportDirectory;

typedef struct {
    const char *name;
    uint64_t address;
    const char *forwarder; /* "DLL.name", if the definition is there; else NULL */
} Export;

typedef struct {
    const char *name; /* NULL where an object file's part of a section starts */
    uint64_t address;
    bool is_exported;
} PeSymbol;

struct PeSymbols {
    GArray *all; /* PeSymbol, by address; of several aliases, the best comes last */
    GStringChunk *short_names;
    /* Address -> name. After incremental linking, each export is a jump to its function. */
    GHashTable *jump_targets;
    GHashTable *by_name; /* the first PeSymbol of each; NULL until one is searched for */
    bool is_complete;    /* local definitions are among them, so each reaches to the next */
};

static ExportDirectory export_directory(const PeFile *pe)
{
    Cursor cursor = pe_directory(pe, PE_EXPORTS);
    ExportDirectory directory;

    cursor_copy(&cursor, sizeof directory, &directory);
    directory.name_count =
        MIN(directory.name_count, pe_at(pe, directory.names).left / sizeof(uint32_t));
    return directory;
}

static Export export_at(const PeFile *pe, const ExportDirectory *directory, uint64_t number)
{
    const PeDirectory *place = &pe->directories[PE_EXPORTS];
    Cursor name = pe_at(pe, directory->names + 4 * number);
    Cursor index = pe_at(pe, directory->indices + 2 * number);
    Cursor address = pe_at(pe, directory->addresses + 4 * (uint64_t)cursor_u16(&index));
    Export found = { pe_text(pe_at(pe, cursor_u32(&name))), cursor_u32(&address) };

    if (found.address - place->address < place->size)
        found.forwarder = pe_text(pe_at(pe, found.address));
    return found;
}

/* The names are sorted, for the loader's own search. */
static bool find_export(const PeFile *pe, const char *name, Export *found)
{
    const ExportDirectory directory = export_directory(pe);
    const unsigned index =
        BISECT(i, 0, directory.name_count, strcmp(export_at(pe, &directory, i).name, name) >= 0);

    if (index == directory.name_count)
        return false;
    *found = export_at(pe, &directory, index);
    return g_str_equal(found->name, name);
}

const char *pe_symbols_forwarder(void *data, const char *name)
{
    Export found;

    return find_export(&((PeReader *)data)->pe, name, &found) ? found.forwarder : NULL;
}

void pe_symbols_need_forwarded(PeReader *reader)
{
    const ExportDirectory directory = export_directory(&reader->pe);

    for (unsigned i = 0; i < directory.name_count; i++) {
        const char *target = export_at(&reader->pe, &directory, i).forwarder;
        const char *dot = target ? strrchr(target, '.') : NULL;
        g_autofree char *stem = dot ? g_strndup(target, (size_t)(dot - target)) : NULL;
        g_autofree char *library =
            stem ? g_strconcat(stem, strchr(stem, '.') ? "" : ".dll", NULL) : NULL;

        if (library)
            pe_imports_need(reader, library);
    }
}

static void add_exports(PeSymbols *symbols, const PeFile *pe)
{
    const ExportDirectory directory = export_directory(pe);

    for (unsigned i = 0; i < directory.name_count; i++) {
        const Export found = export_at(pe, &directory, i);

        if (found.forwarder || !*found.name || !pe_section_at(pe, found.address))
            continue;
        g_array_append_vals(symbols->all, &(PeSymbol){ found.name, found.address, true }, 1);

        const uint64_t target = pdata_jump_target(&pe->pdata, found.address);
        if (target)
            g_hash_table_insert(symbols->jump_targets, GSIZE_TO_POINTER(target),
                                (char *)found.name);
    }
}

static const char *coff_name(PeSymbols *symbols, const PeFile *pe, const char field[8])
{
    Cursor cursor = { (const uint8_t *)field, 8 };

    if (!cursor_u32(&cursor))
        return pe_long_name(pe, cursor_u32(&cursor));
    return field[7] ? g_string_chunk_insert_len(symbols->short_names, field, 8) : field;
}

/* The linker's own marks, such as __data_start__, are neither functions nor variables. */
static bool is_linkers_name(const char *name)
{
    return !*name || *name == '.' || g_str_has_prefix(name, "__imp_") ||
           (g_str_has_prefix(name, "__") && g_str_has_suffix(name, "__"));
}

static void add_coff_symbols(PeSymbols *symbols, PeReader *reader)
{
    enum { EXTERNAL = 2, STATIC = 3, FUNCTION = 0x20 };
    const PeFile *pe = &reader->pe;
    Cursor table = pe_at_offset(pe, pe->symbols_offset);

    table.left = MIN(table.left, pe->symbol_count * COFF_SYMBOL_SIZE);
    while (table.left >= COFF_SYMBOL_SIZE) {
        const char *field = cursor_take(&table, 8);
        const uint32_t offset = cursor_u32(&table);
        const unsigned section = cursor_u16(&table) - 1u, type = cursor_u16(&table);
        const uint8_t *class_and_extras = cursor_take(&table, 2);
        const unsigned class = class_and_extras[0];

        cursor_take(&table, (uint64_t)class_and_extras[1] * COFF_SYMBOL_SIZE);
        if (section >= pe->section_count || offset >= pe->sections[section].size ||
            (class != EXTERNAL && class != STATIC))
            continue;

        PeSymbol symbol = { coff_name(symbols, pe, field), pe->sections[section].address + offset };
        if (is_linkers_name(symbol.name) ||
            g_strcmp0(pe_imports_at(reader, symbol.address, false), symbol.name) == 0)
            symbol.name = NULL;
        symbols->is_complete |= class == STATIC && type == FUNCTION;
        g_array_append_val(symbols->all, symbol);
    }
}

/* NtClose after ZwClose, malloc after _malloc_base. */
static int compare_symbols(const void *left, const void *right)
{
    const PeSymbol *a = left, *b = right;

    if (a->address != b->address)
        return a->address < b->address ? -1 : 1;
    if (!a->name || !b->name)
        return !!a->name - !!b->name;
    if (a->is_exported != b->is_exported)
        return a->is_exported - b->is_exported;
    return (int)strspn(b->name, "_") - (int)strspn(a->name, "_")
               ?: (int)strlen(b->name) - (int)strlen(a->name)
               ?: strcmp(b->name, a->name);
}

static const PeSymbols *symbols_of(PeReader *reader)
{
    if (g_once_init_enter(&reader->symbols)) {
        PeSymbols *symbols = g_new(PeSymbols, 1);

        *symbols = (PeSymbols){ g_array_new(false, false, sizeof(PeSymbol)),
                                g_string_chunk_new(1024), g_hash_table_new(NULL, NULL) };
        add_exports(symbols, &reader->pe);
        add_coff_symbols(symbols, reader);
        g_array_sort(symbols->all, compare_symbols);
        g_once_init_leave(&reader->symbols, symbols);
    }
    return reader->symbols;
}

void pe_symbols_free(PeSymbols *symbols)
{
    g_array_unref(symbols->all);
    g_string_chunk_free(symbols->short_names);
    g_hash_table_unref(symbols->jump_targets);
    g_clear_pointer(&symbols->by_name, g_hash_table_unref);
    g_free(symbols);
}

static const PeSymbol *symbol_of(const PeSymbols *symbols, unsigned index)
{
    return &g_array_index(symbols->all, PeSymbol, index);
}

static unsigned count_up_to(const PeSymbols *symbols, uint64_t address)
{
    return BISECT(i, 0, symbols->all->len, symbol_of(symbols, i)->address > address);
}

static uint64_t size_of(const PeReader *reader, const PeSection *section, uint64_t address)
{
    const PeSymbols *symbols = reader->symbols;
    const unsigned next = count_up_to(symbols, address);
    const uint64_t section_end = section->address + section->size;
    const uint64_t room =
        MIN(section_end,
            next < symbols->all->len ? symbol_of(symbols, next)->address : UINT64_MAX) -
        address;
    PdataFunction function;

    if (section->executable && pdata_find_function(&reader->pe.pdata, address, &function))
        return function.start == address ? function.end - address
                                         : MIN(room, function.end - address);
    if (symbols->is_complete)
        return room;
    return MIN(room, section->executable ? pdata_leaf_size(&reader->pe.pdata, address)
                                         : reader->pe.arch->word_size);
}

static ImageSymbol describe(const PeReader *reader, const PeSymbol *symbol)
{
    const PeSection *section = pe_section_at(&reader->pe, symbol->address);

    return (ImageSymbol){ .name = symbol->name,
                          .address = symbol->address,
                          .size = size_of(reader, section, symbol->address),
                          .is_function = section->executable,
                          .is_exported = symbol->is_exported };
}

bool pe_symbols_at(void *data, uint64_t address, ImageSymbol *symbol)
{
    const PeSymbols *symbols = symbols_of(data);
    const unsigned count = count_up_to(symbols, address);

    if (!count || !symbol_of(symbols, count - 1)->name)
        return false;

    const ImageSymbol found = describe(data, symbol_of(symbols, count - 1));
    if (address - found.address >= found.size)
        return false;
    *symbol = found;
    return true;
}

const char *pe_symbols_function_at(PeReader *reader, uint64_t address)
{
    PdataFunction function;
    ImageSymbol symbol;

    if (pe_symbols_at(reader, address, &symbol))
        return symbol.name;
    if (!pdata_find_function(&reader->pe.pdata, address, &function))
        return NULL;
    if (pe_symbols_at(reader, function.entry, &symbol))
        return symbol.name;
    return g_hash_table_lookup(reader->symbols->jump_targets, GSIZE_TO_POINTER(function.entry));
}

static GHashTable *names_of(PeReader *reader)
{
    const PeSymbols *symbols = symbols_of(reader);

    if (symbols->by_name)
        return symbols->by_name;
    reader->symbols->by_name = g_hash_table_new(g_str_hash, g_str_equal);
    for (unsigned i = symbols->all->len; i-- > 0;)
        if (symbol_of(symbols, i)->name)
            g_hash_table_insert(symbols->by_name, (char *)symbol_of(symbols, i)->name,
                                (void *)symbol_of(symbols, i));
    return symbols->by_name;
}

void pe_symbols_foreach_named(void *data, const char *name, ImageSymbolFunc *func, void *func_data)
{
    PeReader *reader = data;
    PeSymbol found = { NULL };
    Export export;

    if (find_export(&reader->pe, name, &export)) {
        if (!export.forwarder && pe_section_at(&reader->pe, export.address))
            found = (PeSymbol){ export.name, export.address, true };
    } else if (reader->pe.symbol_count) {
        const PeSymbol *own = g_hash_table_lookup(names_of(reader), name);

        found = own ? *own : found;
    }
    if (!found.name)
        return;
    symbols_of(reader);

    const ImageSymbol symbol = describe(reader, &found);
    func(&symbol, func_data);
}

void pe_symbols_foreach(void *data, bool with_debug_file G_GNUC_UNUSED, ImageSymbolFunc *func,
                        void *func_data)
{
    const PeSymbols *symbols = symbols_of(data);

    /* Backwards, so that an export comes before its COFF symbol, as in an ELF file. */
    for (unsigned i = symbols->all->len; i-- > 0;) {
        if (!symbol_of(symbols, i)->name)
            continue;

        const ImageSymbol symbol = describe(data, symbol_of(symbols, i));
        if (!func(&symbol, func_data))
            return;
    }
}
