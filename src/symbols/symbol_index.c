#include "symbols/symbol_index.h"

#include "symbols/ranges.h"

enum { TABLE_COUNT = 2 };

struct SymbolIndex {
    SymbolTable tables[TABLE_COUNT];
    GArray *ranges; /* a value is the entry's index * TABLE_COUNT + its table */
};

SymbolIndex *symbol_index_new(const SymbolTable *dynsym, const SymbolTable *symtab)
{
    SymbolIndex *index = g_new(SymbolIndex, 1);
    GElf_Sym entry;

    *index = (SymbolIndex){ .tables = { *dynsym, *symtab }, .ranges = ranges_new() };
    for (unsigned table = 0; table < TABLE_COUNT; table++)
        for (unsigned i = 0; i < index->tables[table].count; i++)
            if (symbol_table_definition(&index->tables[table], i, &entry) &&
                GELF_ST_TYPE(entry.st_info) != STT_TLS)
                ranges_add(index->ranges, entry.st_value, entry.st_value + entry.st_size,
                           (uint64_t)i * TABLE_COUNT + table);
    ranges_sort(index->ranges);
    return index;
}

void symbol_index_free(SymbolIndex *index)
{
    g_array_unref(index->ranges);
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

bool symbol_index_find(const SymbolIndex *index, uint64_t address, ImageSymbol *symbol)
{
    const Range *last = ranges_find(index->ranges, address);
    bool found = false;

    if (!last)
        return false;
    for (ptrdiff_t i = last - &g_array_index(index->ranges, Range, 0); i >= 0; i--) {
        const Range *range = &g_array_index(index->ranges, Range, i);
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
