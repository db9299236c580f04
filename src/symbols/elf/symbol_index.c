#include "symbols/elf/symbol_index.h"

#include "symbols/ranges.h"

enum { DYNSYM, SYMTAB, TABLE_COUNT };

/* A range's value is the entry's index * TABLE_COUNT + its table. */
struct SymbolIndex {
    SymbolTable tables[TABLE_COUNT];
    GArray *ranges;
    GArray *labels; /* the symtab's symbols that have no size, as one byte each */
};

/* Names that start with $ or a dot are the toolchain's marks, such as AArch64's $x. */
static bool is_label(const SymbolTable *table, const GElf_Sym *entry)
{
    return !table->is_dynamic && entry->st_size == 0 &&
           !strchr("$.", *symbol_table_string(table, entry->st_name));
}

static void add_table(SymbolIndex *index, unsigned number)
{
    const SymbolTable *table = &index->tables[number];
    bool has_local_function = false;
    GElf_Sym entry;

    for (unsigned i = 0; i < table->count; i++) {
        const uint64_t value = (uint64_t)i * TABLE_COUNT + number;

        if (!symbol_table_definition(table, i, &entry) || GELF_ST_TYPE(entry.st_info) == STT_TLS)
            continue;
        has_local_function |= entry.st_info == GELF_ST_INFO(STB_LOCAL, STT_FUNC);
        if (is_label(table, &entry))
            ranges_add(index->labels, entry.st_value, entry.st_value + 1, value);
        else
            ranges_add(index->ranges, entry.st_value, entry.st_value + entry.st_size, value);
    }
    /* After `strip -x`, a label would lend its name to the static functions that follow it. */
    if (!has_local_function)
        g_array_set_size(index->labels, 0);
}

SymbolIndex *symbol_index_new(const SymbolTable *dynsym, const SymbolTable *symtab)
{
    SymbolIndex *index = g_new(SymbolIndex, 1);

    *index = (SymbolIndex){ { *dynsym, *symtab }, ranges_new(), ranges_new() };
    add_table(index, DYNSYM);
    add_table(index, SYMTAB);
    ranges_sort(index->ranges);
    ranges_sort(index->labels);
    return index;
}

void symbol_index_free(SymbolIndex *index)
{
    g_array_unref(index->ranges);
    g_array_unref(index->labels);
    g_free(index);
}

/* malloc over __libc_malloc, free over cfree. */
static bool is_better_alias(const ImageSymbol *a, const ImageSymbol *b)
{
    const size_t a_underscores = strspn(a->name, "_"), b_underscores = strspn(b->name, "_");
    const size_t a_length = strlen(a->name), b_length = strlen(b->name);

    if (a->is_exported != b->is_exported)
        return a->is_exported;
    if (a_underscores != b_underscores)
        return a_underscores < b_underscores;
    if (a_length != b_length)
        return a_length < b_length;
    return strcmp(a->name, b->name) < 0;
}

/* Picks among `last` and the equal ranges before it. */
static bool pick_alias(const SymbolIndex *index, const GArray *ranges, const Range *last,
                       ImageSymbol *symbol)
{
    bool found = false;

    for (ptrdiff_t i = last - &g_array_index(ranges, Range, 0); i >= 0; i--) {
        const Range *range = &g_array_index(ranges, Range, i);
        const SymbolTable *table = &index->tables[range->value % TABLE_COUNT];
        GElf_Sym entry;

        if (range->start != last->start || range->end != last->end)
            break;
        if (!symbol_table_definition(table, (unsigned)(range->value / TABLE_COUNT), &entry))
            continue;

        const ImageSymbol alias = symbol_table_describe(table, &entry);

        if (*alias.name && (!found || is_better_alias(&alias, symbol))) {
            *symbol = alias;
            found = true;
        }
    }
    return found;
}

bool symbol_index_find(const SymbolIndex *index, uint64_t address, ImageSymbol *symbol)
{
    const Range *last = ranges_find(index->ranges, address);

    return last && pick_alias(index, index->ranges, last, symbol);
}

static const Range *last_up_to(const GArray *ranges, uint64_t address)
{
    const unsigned count = ranges_count_up_to(ranges, address);

    return count ? &g_array_index(ranges, Range, count - 1) : NULL;
}

bool symbol_index_find_label(const SymbolIndex *index, uint64_t address, ImageSymbol *symbol)
{
    const Range *label = last_up_to(index->labels, address);
    const Range *sized = last_up_to(index->ranges, address);

    return label && (!sized || sized->reach <= label->start) &&
           pick_alias(index, index->labels, label, symbol);
}
