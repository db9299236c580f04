#include "symbols/elf/reader.h"

#include <string.h>

#include "symbols/names.h"

static void close_reader(void *data)
{
    ElfReader *reader = data;

    g_clear_pointer(&reader->debug_info, debug_info_free);
    g_clear_pointer(&reader->symbols, symbol_index_free);
    g_clear_pointer(&reader->rules, rules_free);
    g_clear_pointer(&reader->linkage, linkage_free);
    debug_file_close(&reader->debug_file);
    elf_end(reader->for_names);
    elf_end(reader->for_rules);
    g_free(reader->names[0]);
    g_free(reader->names[1]);
    g_free(reader->copies[0]);
    g_free(reader->copies[1]);
    g_free(reader);
}

static void *open_reader(ImageFile *file, int fd, GBytes *bytes)
{
    ElfReader *reader = g_new0(ElfReader, 1);
    const size_t size = bytes ? g_bytes_get_size(bytes) : 0;

    if (bytes) {
        reader->copies[0] = g_memdup2(g_bytes_get_data(bytes, NULL), size);
        relocate_object(reader->copies[0], size);
        reader->copies[1] = g_memdup2(reader->copies[0], size);
    }
    reader->for_rules = bytes ? elf_file_wrap(reader->copies[0], size) : elf_file_map(fd);
    reader->for_names = bytes ? elf_file_wrap(reader->copies[1], size) : elf_file_map(fd);
    file->facts.arch = elf_file_arch(reader->for_names);
    if (!reader->for_rules || !file->facts.arch) {
        close_reader(reader);
        return NULL;
    }
    file->bytes = (const uint8_t *)elf_rawfile(reader->for_names, &file->size);
    reader->file = file;
    facts_read(reader);
    reader->symtab = symbol_table_from_section(reader->for_names, SHT_SYMTAB);
    frame_index_read(reader);
    return reader;
}

static ImageRule find_rule(void *data, uint64_t address)
{
    ElfReader *reader = data;

    if (!reader->rules)
        reader->rules = rules_new(reader->for_rules, reader->file->facts.arch, reader->frame_count);
    return rules_find(reader->rules, address);
}

static const SymbolIndex *symbol_index(ElfReader *reader)
{
    if (g_once_init_enter(&reader->symbols)) {
        SymbolTable symtab = reader->symtab;

        if (!elf_file_has_section(reader->for_names, ".debug_info"))
            reader->debug_file = debug_file_find(reader->for_names, &reader->file->origin);
        if (reader->debug_file.elf) {
            const SymbolTable full = symbol_table_from_section(reader->debug_file.elf, SHT_SYMTAB);

            if (full.count > symtab.count)
                symtab = full;
        }
        reader->full_symtab = symtab;
        g_once_init_leave(&reader->symbols, symbol_index_new(&reader->dynsym, &symtab));
    }
    return reader->symbols;
}

static DebugInfo *debug_info(ElfReader *reader)
{
    if (!reader->looked_for_debug_info) {
        const DebugFile *separate = &reader->debug_file;

        reader->looked_for_debug_info = true;
        reader->debug_info =
            separate->elf ? debug_info_new(separate->elf, separate->path, &reader->file->origin)
                          : debug_info_new(reader->for_names, reader->file->origin.path,
                                           &reader->file->origin);
    }
    return reader->debug_info;
}

static bool describe_stub(ElfReader *reader, uint64_t address, SourceLevelFunc *func, void *data)
{
    const char *target = imports_stub_target(reader, address);

    if (!target)
        return false;

    g_autofree char *name = demangle(target);
    g_autofree char *function = g_strconcat(name, "@plt", NULL);

    func(&(SourceLevel){ .function = function }, data);
    return true;
}

/* Assembly code and the toolchain's start files often give their symbols no size. Such a name
 * reaches to the next symbol, but not into another section or another function's unwind table. */
static const char *find_label(ElfReader *reader, uint64_t address)
{
    ImageSymbol label;
    CodeSection section;
    uint64_t start, size;

    if (!symbol_index_find_label(reader->symbols, address, &label) ||
        !elf_file_code_section_at(reader->for_names, address, &section))
        return NULL;
    if (!frame_index_find(reader, address, &start, &size))
        start = section.address;
    return label.address >= start ? label.name : NULL;
}

/* Every stack starts in these. Their lines tell nothing, and are not worth unpacking the C
 * library's debug file for, which would be most of a short run's cost. */
static bool is_start_of_thread(const ElfReader *reader, const char *symbol)
{
    return symbol && g_strcmp0(reader->file->facts.soname, "libc.so.6") == 0 &&
           (g_str_has_prefix(symbol, "__libc_start_") || g_str_equal(symbol, "start_thread") ||
            g_str_has_prefix(symbol + strspn(symbol, "_"), "clone"));
}

static void describe(void *reader_data, uint64_t address, SourceLevelFunc *func, void *data)
{
    ElfReader *reader = reader_data;
    ImageSymbol symbol = { .name = NULL };

    if (!symbol_index_find(symbol_index(reader), address, &symbol)) {
        if (describe_stub(reader, address, func, data))
            return;
        symbol.name = find_label(reader, address);
    }
    if (!is_start_of_thread(reader, symbol.name) && debug_info(reader) &&
        debug_info_describe(reader->debug_info, address, symbol.name, func, data))
        return;
    if (symbol.name)
        source_level_emit((SourceLevel){ 0 }, symbol.name, func, data);
}

static bool symbol_at(void *reader, uint64_t address, ImageSymbol *symbol)
{
    return symbol_index_find(symbol_index(reader), address, symbol);
}

static void foreach_named(void *reader_data, const char *name, ImageSymbolFunc *func, void *data)
{
    ElfReader *reader = reader_data;
    const SymbolTable *const tables[] = { &reader->dynsym, &reader->symtab };

    for (size_t i = 0; i < G_N_ELEMENTS(tables); i++) {
        if (!reader->names[i])
            reader->names[i] = name_index_new(tables[i]);
        if (!name_index_foreach(reader->names[i], name, func, data))
            return;
    }
}

static void foreach_symbol(void *reader_data, bool with_debug_file, ImageSymbolFunc *func,
                           void *data)
{
    ElfReader *reader = reader_data;
    const SymbolTable *const tables[] = { &reader->dynsym, with_debug_file && symbol_index(reader)
                                                               ? &reader->full_symtab
                                                               : &reader->symtab };
    GElf_Sym entry;

    for (size_t table = 0; table < G_N_ELEMENTS(tables); table++) {
        for (unsigned i = 0; i < tables[table]->count; i++) {
            if (!symbol_table_definition(tables[table], i, &entry))
                continue;

            const ImageSymbol symbol = symbol_table_describe(tables[table], &entry);

            if (!func(&symbol, data))
                return;
        }
    }
}

const ImageFormat elf_format = {
    .kind = IMAGE_ELF,
    .magic = ELFMAG,
    .open = open_reader,
    .close = close_reader,
    .rule = find_rule,
    .describe = describe,
    .function_start = frame_index_find,
    .symbol_at = symbol_at,
    .foreach_named = foreach_named,
    .foreach_symbol = foreach_symbol,
    .imports = imports_include,
    .import_slots = imports_find_slots,
    .import_at = imports_at,
    .content_at = contents_at,
    .points_to_itself = contents_points_to_itself,
    .takes_address = contents_takes_address,
    .linkage = linkage_of,
};
