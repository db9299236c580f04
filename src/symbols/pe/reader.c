#include "symbols/pe/reader.h"

#include "symbols/msvc_names.h"
#include "symbols/names.h"
#include "symbols/pe/pdb.h"
#include "symbols/tool.h"

static void close_reader(void *data)
{
    PeReader *reader = data;

    g_clear_pointer(&reader->pdb, image_unref);
    g_clear_pointer(&reader->dwarf, pe_dwarf_free);
    g_clear_pointer(&reader->symbols, pe_symbols_free);
    g_clear_pointer(&reader->imports, g_array_unref);
    pe_file_clear(&reader->pe);
    g_bytes_unref(reader->contents);
    g_free(reader);
}

static void *open_reader(ImageFile *file, int fd, GBytes *bytes)
{
    PeReader *reader = g_new0(PeReader, 1);

    reader->file = file;
    reader->contents = image_file_load(file, fd, bytes);
    if (!pe_file_read(&reader->pe, file->bytes, file->size)) {
        close_reader(reader);
        return NULL;
    }
    pe_facts_read(reader);
    pe_imports_read(reader);
    pe_symbols_need_forwarded(reader);
    return reader;
}

/* 32-bit code has no tables. */
static bool has_tables(const PeReader *reader)
{
    return reader->pe.arch->word_size == 8;
}

static ImageRule find_rule(void *data, uint64_t address)
{
    enum { REACH = 8192 };
    const PeReader *reader = data;

    if (!has_tables(reader))
        return (ImageRule){ { .kind = RULE_UNKNOWN }, -1 };

    const PdataRule found = pdata_rule(&reader->pe.pdata, address);
    return (ImageRule){ found.rule, found.base_register,
                        .before = (uint16_t)MIN(found.before, REACH),
                        .after = (uint16_t)MIN(found.after, REACH) };
}

static UnwindRule epilogue_rule(void *data, uint64_t address)
{
    const PeReader *reader = data;

    return has_tables(reader) ? pdata_epilogue_rule(&reader->pe.pdata, address)
                              : (UnwindRule){ .kind = RULE_UNKNOWN };
}

static bool function_start(void *data, uint64_t address, uint64_t *start, uint64_t *size)
{
    PdataFunction function;

    if (!pdata_find_function(&((PeReader *)data)->pe.pdata, address, &function))
        return false;
    *start = function.start;
    *size = function.end - function.start;
    return true;
}

static bool describe_stub(PeReader *reader, uint64_t address, SourceLevelFunc *func, void *data)
{
    const char *target = pe_imports_at(reader, address, false);

    if (!target || !*target)
        return false;

    g_autofree char *name = demangle(target);
    g_autofree char *function = g_strconcat(name, "@iat", NULL);

    func(&(SourceLevel){ .function = function }, data);
    return true;
}

/* The levels of one address in a PDB, on their way to the caller. */
typedef struct {
    PeReader *reader;
    uint64_t address;
    const char *symbol; /* from the file itself; or NULL */
    SourceLevelFunc *func;
    void *data;
    bool has_answer;
    char *public_name; /* of a level that has no line, and is held back */
} PdbLookup;

static void pass_level(const SourceLevel *level, void *data)
{
    PdbLookup *lookup = data;

    if (!level->file && !lookup->has_answer) {
        g_free(lookup->public_name);
        lookup->public_name = g_strdup(level->symbol ?: level->function);
    } else if (!level->function && lookup->symbol) {
        lookup->has_answer = true;
        source_level_emit(*level, lookup->symbol, lookup->func, lookup->data);
    } else {
        lookup->has_answer = true;
        lookup->func(level, lookup->data);
    }
}

static void keep_outermost(const SourceLevel *level, void *name)
{
    g_free(*(char **)name);
    *(char **)name = g_strdup(level->symbol ?: level->function);
}

/* Where a PDB has only public symbols, the tool gives the nearest one, however far below it is. */
static bool is_name_of_function(PeReader *reader, uint64_t address, const char *name)
{
    g_autofree char *below = NULL;
    PdataFunction function;

    if (!pdata_find_function(&reader->pe.pdata, address, &function))
        return true;
    image_describe(reader->pdb, function.start - 1, keep_outermost, &below);
    return g_strcmp0(below, name) != 0;
}

static bool describe_by_pdb(PdbLookup lookup)
{
    PeReader *reader = lookup.reader;

    image_describe(reader->pdb, lookup.address, pass_level, &lookup);

    g_autofree char *name = lookup.public_name;
    if (image_problem(reader->pdb))
        image_file_set_problem(reader->file, "%s", image_problem(reader->pdb));
    if (lookup.has_answer || !name || lookup.symbol ||
        !is_name_of_function(reader, lookup.address, name))
        return lookup.has_answer;
    source_level_emit((SourceLevel){ 0 }, name, lookup.func, lookup.data);
    return true;
}

/* The tool can take a damaged PDB for one that is empty. Any other has a name for the last of the
 * code, if only the nearest. */
static void check_pdb(PeReader *reader)
{
    const PeFile *pe = &reader->pe;
    g_autofree char *name = NULL;

    for (unsigned i = 0; !name && i < pe->section_count; i++)
        if (pe->sections[i].executable)
            image_describe(reader->pdb, pe->sections[i].address + pe->sections[i].size - 1,
                           keep_outermost, &name);
    if (image_problem(reader->pdb))
        image_file_set_problem(reader->file, "%s", image_problem(reader->pdb));
    if (!name)
        image_file_set_problem(reader->file,
                               "the PDB of %s gives no names, so its functions have only their "
                               "exported ones. If the file is damaged, copy it again",
                               basename(reader->file->origin.path));
}

static void describe(void *reader_data, uint64_t address, SourceLevelFunc *func, void *data)
{
    PeReader *reader = reader_data;
    const char *symbol = pe_symbols_function_at(reader, address);

    if (!reader->looked_for_debug_info) {
        reader->looked_for_debug_info = true;
        reader->dwarf = pe_dwarf_new(&reader->pe, &reader->file->origin);
        reader->pdb = reader->pdb_path ? pdb_find(reader->file, reader->pdb_path) : NULL;
        if (reader->pdb)
            check_pdb(reader);
    }
    /* DWARF comes first: where MinGW's libraries have it, a PDB knows only their public symbols. */
    if (!(reader->dwarf && pe_dwarf_describe(reader->dwarf, address, symbol, func, data)) &&
        !(!symbol && describe_stub(reader, address, func, data)) &&
        !(reader->pdb && describe_by_pdb((PdbLookup){ reader, address, symbol, func, data })) &&
        symbol)
        source_level_emit((SourceLevel){ 0 }, symbol, func, data);
    if (msvc_demangler_is_missing())
        image_file_set_problem(reader->file,
                               "the names of Microsoft's C++ stay mangled, since " MSVC_DEMANGLER
                               " could not be run. " TOOL_REMEDY);
}

static bool is_linkers(const PeSection *section)
{
    static const char *const names[] = { ".pdata", ".xdata", ".idata", ".edata", ".reloc", NULL };

    return g_strv_contains(names, section->name) || g_str_has_prefix(section->name, ".debug_");
}

static ImageContent content_at(void *data, uint64_t address)
{
    const PeFile *pe = &((PeReader *)data)->pe;
    const PeSection *section = pe_section_at(pe, address);

    if (!section || is_linkers(section))
        return (ImageContent){ CONTENT_NONE };
    if (section->executable || section->writable)
        return (ImageContent){ section->executable ? CONTENT_CODE : CONTENT_VARIABLE };

    const Cursor bytes = pe_at(pe, address);
    return image_content_of_constant((const char *)bytes.next, bytes.left);
}

static bool points_to_itself(void *data, uint64_t address)
{
    const PeFile *pe = &((PeReader *)data)->pe;
    Cursor word = pe_at(pe, address);

    return cursor_u64(&word) == pe->preferred_base + address && !word.failed;
}

const ImageFormat pe_format = {
    .kind = IMAGE_PE,
    .magic = "MZ",
    .open = open_reader,
    .close = close_reader,
    .rule = find_rule,
    .epilogue_rule = epilogue_rule,
    .describe = describe,
    .function_start = function_start,
    .symbol_at = pe_symbols_at,
    .foreach_named = pe_symbols_foreach_named,
    .foreach_symbol = pe_symbols_foreach,
    .forwarder = pe_symbols_forwarder,
    .imports = pe_imports_include,
    .import_slots = pe_imports_find_slots,
    .import_at = pe_imports_at,
    .content_at = content_at,
    .points_to_itself = points_to_itself,
};
