#include "symbols/elf/debug_info.h"

#include <dwarf.h>

#include "symbols/elf/debug_file.h"
#include "symbols/elf/die_index.h"
#include "symbols/elf/elf_file.h"
#include "symbols/names.h"

/* In a damaged file, scopes can enclose each other. */
enum { MAX_SCOPES = 64 };

struct DebugInfo {
    GPtrArray *inflated; /* the contents of compressed sections */
    Dwarf *dwarf;
    DebugFile shared_file;
    Dwarf *shared;
    DieIndex *dies;
};

static const char *text_of(Dwarf_Die *die, unsigned name)
{
    Dwarf_Attribute attribute;

    return dwarf_formstring(dwarf_attr_integrate(die, name, &attribute));
}

/* NULL in C, where a linkage name is an internal alias such as __GI_memcpy. */
static const char *mangled_name_of(Dwarf_Die *die)
{
    const char *name = text_of(die, DW_AT_linkage_name);

    if (!name)
        name = text_of(die, DW_AT_MIPS_linkage_name);
    return name && name_is_mangled(name) ? name : NULL;
}

/* GCC gives no linkage name to what is local to a unit. */
static char *qualified_name_of(DebugInfo *info, Dwarf_Die die)
{
    const char *own_name = text_of(&die, DW_AT_name);

    if (!own_name)
        return NULL;

    GString *name = g_string_new(own_name);

    for (unsigned depth = 0; depth < MAX_SCOPES && die_index_move_to_scope(info->dies, &die);
         depth++) {
        const char *scope = text_of(&die, DW_AT_name);

        if (!scope && dwarf_tag(&die) == DW_TAG_namespace)
            scope = "(anonymous namespace)";
        g_string_prepend(name, "::");
        g_string_prepend(name, scope ? scope : "{unnamed type}");
    }
    return g_string_free(name, FALSE);
}

/* One call of debug_info_describe(). */
typedef struct {
    DebugInfo *info;
    Dwarf_Die root;
    SourceLevel level; /* the place in the source that the next level is at */
    SourceLevelFunc *func;
    void *data;
} Description;

/* Absolute, unless the build recorded a relative folder. */
static char *full_path(Dwarf_Die *root, const char *file)
{
    const char *folder = file && g_path_is_absolute(file) ? "/" : text_of(root, DW_AT_comp_dir);

    if (file && folder && g_path_is_absolute(folder))
        return g_canonicalize_filename(file, folder);
    return g_strdup(file);
}

/* Either `die` or `symbol` may be NULL, or both. */
static void emit(Description *description, Dwarf_Die *die, const char *symbol)
{
    g_autofree char *path = full_path(&description->root, description->level.file);
    SourceLevel level = { .file = path, .line = description->level.line };

    if (!symbol && die)
        symbol = mangled_name_of(die);
    if (symbol) {
        source_level_emit(level, symbol, description->func, description->data);
        return;
    }

    g_autofree char *name = die ? qualified_name_of(description->info, *die) : NULL;

    level.function = name;
    description->func(&level, description->data);
}

static SourceLevel place_of_address(Dwarf_Die *root, uint64_t address)
{
    Dwarf_Line *row = dwarf_getsrc_die(root, address);
    int line = 0;

    if (!row || dwarf_lineno(row, &line) != 0)
        return (SourceLevel){ 0 };
    return (SourceLevel){ .file = dwarf_linesrc(row, NULL, NULL), .line = (unsigned)line };
}

static SourceLevel place_of_call(Dwarf_Die *root, Dwarf_Die *inlined)
{
    Dwarf_Attribute attribute;
    Dwarf_Word file, line;
    Dwarf_Files *files;

    if (dwarf_formudata(dwarf_attr(inlined, DW_AT_call_file, &attribute), &file) != 0 ||
        dwarf_formudata(dwarf_attr(inlined, DW_AT_call_line, &attribute), &line) != 0 ||
        dwarf_getsrcfiles(root, &files, NULL) != 0)
        return (SourceLevel){ 0 };
    return (SourceLevel){ .file = dwarf_filesrc(files, file, NULL, NULL), .line = (unsigned)line };
}

/* GCC splits a function and inlines the parts back. That looks like a call to itself, made from the
 * place of its own name. */
static bool is_own_part(Dwarf_Die *inlined, unsigned call_line)
{
    Dwarf_Attribute attribute;
    Dwarf_Word call_column;
    int line, column;

    return dwarf_decl_line(inlined, &line) == 0 && (unsigned)line == call_line &&
           dwarf_decl_column(inlined, &column) == 0 &&
           dwarf_formudata(dwarf_attr(inlined, DW_AT_call_column, &attribute), &call_column) == 0 &&
           (Dwarf_Word)column == call_column;
}

static void emit_inlined(Description *description, IndexedFunction *function, uint64_t address)
{
    unsigned index = function->inlined->len;
    Dwarf_Die callee, caller;

    for (bool more = indexed_function_next_inlined(function, address, &index, &caller); more;) {
        callee = caller;
        more = indexed_function_next_inlined(function, address, &index, &caller);

        const SourceLevel call = place_of_call(&description->root, &callee);
        const char *name = text_of(&callee, DW_AT_name);

        if (is_own_part(&callee, call.line) &&
            g_strcmp0(name, text_of(more ? &caller : &function->die, DW_AT_name)) == 0)
            continue;
        if (name || mangled_name_of(&callee))
            emit(description, &callee, NULL);
        description->level = call;
    }
}

bool debug_info_describe(DebugInfo *info, uint64_t address, const char *symbol,
                         SourceLevelFunc *func, void *data)
{
    Description description = { .info = info, .func = func, .data = data };

    if (!die_index_find_unit(info->dies, address, &description.root))
        return false;

    IndexedFunction *function = die_index_find_function(info->dies, &description.root, address);

    description.level = place_of_address(&description.root, address);
    if (!function && !description.level.file)
        return false;
    if (function)
        emit_inlined(&description, function, address);
    emit(&description, function ? &function->die : NULL, symbol);
    return true;
}

static bool is_needed_section(const char *kind)
{
    static const char *const needed[] = { "info",     "abbrev",      "aranges", "addr",
                                          "line",     "line_str",    "str",     "ranges",
                                          "rnglists", "str_offsets", NULL };

    return g_strv_contains(needed, kind);
}

static Dwarf *open_dwarf(Elf *elf, GPtrArray *inflated)
{
    elf_file_limit_debug_sections(elf, is_needed_section);
    elf_file_inflate_sections(elf, inflated);
    return dwarf_begin_elf(elf, DWARF_C_READ, NULL);
}

DebugInfo *debug_info_new(Elf *elf, const char *path, const ImageOrigin *origin)
{
    g_autoptr(GPtrArray) inflated = g_ptr_array_new_with_free_func(g_free);
    Dwarf *dwarf = open_dwarf(elf, inflated);

    if (!dwarf)
        return NULL;

    DebugInfo *info = g_new(DebugInfo, 1);

    *info = (DebugInfo){ .dwarf = dwarf,
                         .inflated = g_ptr_array_ref(inflated),
                         .shared_file = debug_file_find_shared(dwarf, path, origin),
                         .dies = die_index_new(dwarf) };
    if (info->shared_file.elf)
        info->shared = open_dwarf(info->shared_file.elf, inflated);
    if (info->shared)
        dwarf_setalt(dwarf, info->shared);
    return info;
}

void debug_info_free(DebugInfo *info)
{
    die_index_free(info->dies);
    dwarf_end(info->dwarf);
    dwarf_end(info->shared);
    debug_file_close(&info->shared_file);
    g_ptr_array_unref(info->inflated);
    g_free(info);
}
