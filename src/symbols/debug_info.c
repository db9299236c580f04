#include "symbols/debug_info.h"

#include <dwarf.h>

#include "symbols/debug_file.h"
#include "symbols/elf_file.h"
#include "symbols/names.h"
#include "symbols/ranges.h"

/* Bounds on nesting and on chains of references, which a damaged file can make endless. */
enum { MAX_NESTING = 256, MAX_REFERENCES = 8 };

typedef struct {
    Dwarf_Die die;
    GArray *inlined; /* Range, outer before inner, with DIE offsets; NULL until needed */
} Function;

typedef struct {
    GArray *functions;       /* Function */
    GArray *function_ranges; /* with indexes into `functions` */
    GArray *scopes; /* Range of DIE offsets: what each namespace, class and function encloses */
} Unit;

struct DebugInfo {
    Dwarf *dwarf;
    DebugFile shared_file;
    Dwarf *shared;
    GArray *unit_ranges; /* with DIE offsets; NULL until .debug_aranges has failed */
    GHashTable *units;   /* Dwarf_CU * to Unit * */
};

static void add_ranges_of(GArray *ranges, Dwarf_Die *die, uint64_t value)
{
    Dwarf_Addr base, start, end;

    /* What the linker discarded is left at address 0 or 1, on top of real code. */
    for (ptrdiff_t next = 0; (next = dwarf_ranges(die, next, &base, &start, &end)) > 0;)
        if (start > 1)
            ranges_add(ranges, start, end, value);
}

static bool die_at(Dwarf_Die *neighbour, uint64_t offset, Dwarf_Die *die)
{
    return dwarf_offdie(dwarf_cu_getdwarf(neighbour->cu), offset, die);
}

static bool is_named_scope(int tag)
{
    return tag == DW_TAG_namespace || tag == DW_TAG_class_type || tag == DW_TAG_structure_type ||
           tag == DW_TAG_union_type || tag == DW_TAG_subprogram;
}

/* `end` is the offset at which `parent`'s descendants end. */
// NOLINTNEXTLINE(misc-no-recursion): bounded by MAX_NESTING
static void index_children(Unit *unit, Dwarf_Die *parent, uint64_t end, unsigned depth)
{
    Dwarf_Die die, next;

    for (bool more = depth < MAX_NESTING && dwarf_child(parent, &next) == 0; more;) {
        die = next;
        more = dwarf_siblingof(&die, &next) == 0;

        const int tag = dwarf_tag(&die);
        const uint64_t die_end = more ? dwarf_dieoffset(&next) : end;

        if (tag == DW_TAG_subprogram &&
            (dwarf_hasattr(&die, DW_AT_low_pc) || dwarf_hasattr(&die, DW_AT_ranges))) {
            const Function function = { .die = die };

            add_ranges_of(unit->function_ranges, &die, unit->functions->len);
            g_array_append_val(unit->functions, function);
        }
        if (dwarf_haschildren(&die) <= 0)
            continue;
        if (is_named_scope(tag))
            ranges_add(unit->scopes, dwarf_dieoffset(&die) + 1, die_end, dwarf_dieoffset(&die));
        if (is_named_scope(tag) || tag == DW_TAG_lexical_block || tag == DW_TAG_module ||
            tag == DW_TAG_enumeration_type)
            index_children(unit, &die, die_end, depth + 1);
    }
}

static Unit *unit_of(DebugInfo *info, Dwarf_Die *die)
{
    Unit *unit = g_hash_table_lookup(info->units, die->cu);
    Dwarf_Die root;

    if (unit)
        return unit;
    unit = g_new(Unit, 1);
    *unit = (Unit){ .functions = g_array_new(FALSE, FALSE, sizeof(Function)),
                    .function_ranges = ranges_new(),
                    .scopes = ranges_new() };
    if (dwarf_diecu(die, &root, NULL, NULL))
        index_children(unit, &root, UINT64_MAX, 0);
    ranges_sort(unit->function_ranges);
    ranges_sort(unit->scopes);
    g_hash_table_insert(info->units, die->cu, unit);
    return unit;
}

static void unit_free(void *data)
{
    Unit *unit = data;

    for (unsigned i = 0; i < unit->functions->len; i++)
        g_clear_pointer(&g_array_index(unit->functions, Function, i).inlined, g_array_unref);
    g_array_unref(unit->functions);
    g_array_unref(unit->function_ranges);
    g_array_unref(unit->scopes);
    g_free(unit);
}

// NOLINTNEXTLINE(misc-no-recursion): bounded by MAX_NESTING
static void index_inlined(GArray *ranges, Dwarf_Die *parent, unsigned depth)
{
    Dwarf_Die die;

    if (depth == MAX_NESTING || dwarf_child(parent, &die) != 0)
        return;
    do {
        const int tag = dwarf_tag(&die);

        if (tag == DW_TAG_inlined_subroutine)
            add_ranges_of(ranges, &die, dwarf_dieoffset(&die));
        if (tag == DW_TAG_inlined_subroutine || tag == DW_TAG_lexical_block ||
            tag == DW_TAG_try_block || tag == DW_TAG_catch_block)
            index_inlined(ranges, &die, depth + 1);
    } while (dwarf_siblingof(&die, &die) == 0);
}

/* clang writes no .debug_aranges, and a file may mix its units with GCC's. */
static bool find_unit_root(DebugInfo *info, uint64_t address, Dwarf_Die *root)
{
    if (!info->unit_ranges) {
        if (dwarf_addrdie(info->dwarf, address, root) && dwarf_haspc(root, address) > 0)
            return true;
        info->unit_ranges = ranges_new();
        for (Dwarf_CU *unit = NULL;
             dwarf_get_units(info->dwarf, unit, &unit, NULL, NULL, root, NULL) == 0;)
            if (root->addr)
                add_ranges_of(info->unit_ranges, root, dwarf_dieoffset(root));
        ranges_sort(info->unit_ranges);
    }

    const Range *range = ranges_find(info->unit_ranges, address);

    return range && dwarf_offdie(info->dwarf, range->value, root);
}

static Function *find_function(DebugInfo *info, Dwarf_Die *root, uint64_t address)
{
    Dwarf_Die split;
    uint8_t type;

    if (dwarf_cu_info(root->cu, NULL, &type, NULL, &split, NULL, NULL, NULL) != 0)
        return NULL;

    Unit *unit = unit_of(info, type == DW_UT_skeleton && split.addr ? &split : root);
    const Range *range = ranges_find(unit->function_ranges, address);

    if (!range)
        return NULL;

    Function *function = &g_array_index(unit->functions, Function, range->value);

    if (!function->inlined) {
        function->inlined = ranges_new();
        index_inlined(function->inlined, &function->die, 0);
    }
    return function;
}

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

/* Moves `die` to the namespace, class or function in which it was declared. */
static bool move_to_scope(DebugInfo *info, Dwarf_Die *die)
{
    Dwarf_Attribute attribute;

    for (unsigned i = 0;
         i < MAX_REFERENCES && (dwarf_attr(die, DW_AT_abstract_origin, &attribute) ||
                                dwarf_attr(die, DW_AT_specification, &attribute));
         i++)
        if (!dwarf_formref_die(&attribute, die))
            return false;

    const Range *scope = ranges_find(unit_of(info, die)->scopes, dwarf_dieoffset(die));

    return scope && die_at(die, scope->value, die);
}

/* GCC gives no linkage name to what is local to a unit. */
static char *qualified_name_of(DebugInfo *info, Dwarf_Die die)
{
    const char *own_name = text_of(&die, DW_AT_name);

    if (!own_name)
        return NULL;

    GString *name = g_string_new(own_name);

    for (unsigned depth = 0; depth < MAX_NESTING && move_to_scope(info, &die); depth++) {
        const char *scope = text_of(&die, DW_AT_name);

        if (!scope && dwarf_tag(&die) == DW_TAG_namespace)
            scope = "(anonymous namespace)";
        g_string_prepend(name, "::");
        g_string_prepend(name, scope ? scope : "{unnamed type}");
    }
    return g_string_free(name, FALSE);
}

void source_level_emit(SourceLevel level, const char *symbol, SourceLevelFunc *func, void *data)
{
    g_autofree char *function = name_of_function(symbol);

    level.function = function;
    level.symbol = g_str_equal(function, symbol) ? NULL : symbol;
    func(&level, data);
}

/* One call of debug_info_describe(). */
typedef struct {
    DebugInfo *info;
    Dwarf_Die root;
    SourceLevel level; /* the place in the source that the next level is at */
    SourceLevelFunc *func;
    void *data;
} Description;

/* Either `die` or `symbol` may be NULL, or both. */
static void emit(Description *description, Dwarf_Die *die, const char *symbol)
{
    const char *folder = text_of(&description->root, DW_AT_comp_dir);
    SourceLevel level = description->level;
    g_autofree char *path = NULL;
    g_autofree char *name = NULL;

    if (level.file && (g_path_is_absolute(level.file) || (folder && g_path_is_absolute(folder))))
        level.file = path =
            g_canonicalize_filename(level.file, g_path_is_absolute(level.file) ? "/" : folder);
    if (!symbol && die)
        symbol = mangled_name_of(die);
    if (symbol) {
        source_level_emit(level, symbol, description->func, description->data);
        return;
    }
    if (die)
        level.function = name = qualified_name_of(description->info, *die);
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

bool debug_info_describe(DebugInfo *info, uint64_t address, const char *symbol,
                         SourceLevelFunc *func, void *data)
{
    Description description = { .info = info, .func = func, .data = data };

    if (!find_unit_root(info, address, &description.root))
        return false;

    Function *function = find_function(info, &description.root, address);

    description.level = place_of_address(&description.root, address);
    if (!function && !description.level.file)
        return false;
    for (unsigned i = function ? function->inlined->len : 0; i-- > 0;) {
        const Range *range = &g_array_index(function->inlined, Range, i);
        Dwarf_Die inlined;

        if (range->start <= address && address < range->end &&
            die_at(&function->die, range->value, &inlined)) {
            if (text_of(&inlined, DW_AT_name) || mangled_name_of(&inlined))
                emit(&description, &inlined, NULL);
            description.level = place_of_call(&description.root, &inlined);
        }
    }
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

static Dwarf *open_dwarf(Elf *elf)
{
    elf_file_limit_debug_sections(elf, is_needed_section);
    return dwarf_begin_elf(elf, DWARF_C_READ, NULL);
}

DebugInfo *debug_info_new(Elf *elf, const char *path, const ImageOrigin *origin)
{
    Dwarf *dwarf = open_dwarf(elf);

    if (!dwarf)
        return NULL;

    DebugInfo *info = g_new(DebugInfo, 1);

    *info = (DebugInfo){ .dwarf = dwarf,
                         .shared_file = debug_file_find_shared(dwarf, path, origin),
                         .units = g_hash_table_new_full(NULL, NULL, NULL, unit_free) };
    if (info->shared_file.elf)
        info->shared = open_dwarf(info->shared_file.elf);
    if (info->shared)
        dwarf_setalt(dwarf, info->shared);
    return info;
}

void debug_info_free(DebugInfo *info)
{
    g_hash_table_unref(info->units);
    g_clear_pointer(&info->unit_ranges, g_array_unref);
    dwarf_end(info->dwarf);
    dwarf_end(info->shared);
    debug_file_close(&info->shared_file);
    g_free(info);
}
