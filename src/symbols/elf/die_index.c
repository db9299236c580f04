#include "symbols/elf/die_index.h"

#include <dwarf.h>

#include "symbols/ranges.h"

/* Bounds on nesting and on chains of references, which a damaged file can make endless. */
enum { MAX_NESTING = 256, MAX_REFERENCES = 8 };

typedef struct {
    GArray *functions;       /* IndexedFunction */
    GArray *function_ranges; /* with indexes into `functions` */
    GArray *scopes; /* Range of DIE offsets: what each namespace, class and function encloses */
} Unit;

struct DieIndex {
    Dwarf *dwarf;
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
            const IndexedFunction function = { .die = die };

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

static Unit *unit_of(DieIndex *index, Dwarf_Die *die)
{
    Unit *unit = g_hash_table_lookup(index->units, die->cu);
    Dwarf_Die root;

    if (unit)
        return unit;
    unit = g_new(Unit, 1);
    *unit = (Unit){ .functions = g_array_new(FALSE, FALSE, sizeof(IndexedFunction)),
                    .function_ranges = ranges_new(),
                    .scopes = ranges_new() };
    if (dwarf_diecu(die, &root, NULL, NULL))
        index_children(unit, &root, UINT64_MAX, 0);
    ranges_sort(unit->function_ranges);
    ranges_sort(unit->scopes);
    g_hash_table_insert(index->units, die->cu, unit);
    return unit;
}

static void unit_free(void *data)
{
    Unit *unit = data;

    for (unsigned i = 0; i < unit->functions->len; i++)
        g_clear_pointer(&g_array_index(unit->functions, IndexedFunction, i).inlined, g_array_unref);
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
bool die_index_find_unit(DieIndex *index, uint64_t address, Dwarf_Die *root)
{
    if (!index->unit_ranges) {
        if (dwarf_addrdie(index->dwarf, address, root) && dwarf_haspc(root, address) > 0)
            return true;
        index->unit_ranges = ranges_new();
        for (Dwarf_CU *unit = NULL;
             dwarf_get_units(index->dwarf, unit, &unit, NULL, NULL, root, NULL) == 0;)
            if (root->addr)
                add_ranges_of(index->unit_ranges, root, dwarf_dieoffset(root));
        ranges_sort(index->unit_ranges);
    }

    const Range *range = ranges_find(index->unit_ranges, address);

    return range && dwarf_offdie(index->dwarf, range->value, root);
}

IndexedFunction *die_index_find_function(DieIndex *index, Dwarf_Die *root, uint64_t address)
{
    Dwarf_Die split;
    uint8_t type;

    if (dwarf_cu_info(root->cu, NULL, &type, NULL, &split, NULL, NULL, NULL) != 0)
        return NULL;

    Unit *unit = unit_of(index, type == DW_UT_skeleton && split.addr ? &split : root);
    const Range *range = ranges_find(unit->function_ranges, address);

    if (!range)
        return NULL;

    IndexedFunction *function = &g_array_index(unit->functions, IndexedFunction, range->value);

    if (!function->inlined) {
        function->inlined = ranges_new();
        index_inlined(function->inlined, &function->die, 0);
    }
    return function;
}

bool die_index_move_to_scope(DieIndex *index, Dwarf_Die *die)
{
    Dwarf_Attribute attribute;

    for (unsigned i = 0;
         i < MAX_REFERENCES && (dwarf_attr(die, DW_AT_abstract_origin, &attribute) ||
                                dwarf_attr(die, DW_AT_specification, &attribute));
         i++)
        if (!dwarf_formref_die(&attribute, die))
            return false;

    const Range *scope = ranges_find(unit_of(index, die)->scopes, dwarf_dieoffset(die));

    return scope && die_at(die, scope->value, die);
}

bool indexed_function_next_inlined(IndexedFunction *function, uint64_t address, unsigned *position,
                                   Dwarf_Die *die)
{
    while (*position > 0) {
        const Range *range = &g_array_index(function->inlined, Range, --*position);

        if (range->start <= address && address < range->end &&
            die_at(&function->die, range->value, die))
            return true;
    }
    return false;
}

DieIndex *die_index_new(Dwarf *dwarf)
{
    DieIndex *index = g_new(DieIndex, 1);

    *index =
        (DieIndex){ .dwarf = dwarf, .units = g_hash_table_new_full(NULL, NULL, NULL, unit_free) };
    return index;
}

void die_index_free(DieIndex *index)
{
    g_hash_table_unref(index->units);
    g_clear_pointer(&index->unit_ranges, g_array_unref);
    g_free(index);
}
