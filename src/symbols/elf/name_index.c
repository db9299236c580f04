#include "symbols/elf/name_index.h"

/* Chains of entries, as in DT_HASH. A link is an entry's number plus one, and 0 ends a chain. */
struct NameIndex {
    SymbolTable table;
    uint32_t links[]; /* for each entry the next; then as many buckets, each with its first */
};

static size_t bucket_of(const NameIndex *index, const char *name)
{
    return (size_t)index->table.count + g_str_hash(name) % index->table.count;
}

NameIndex *name_index_new(const SymbolTable *table)
{
    NameIndex *index = g_malloc0(sizeof *index + 2 * sizeof *index->links * table->count);
    GElf_Sym entry;

    index->table = *table;
    for (unsigned i = table->count; i-- > 0;) {
        if (!symbol_table_definition(table, i, &entry))
            continue;

        const size_t bucket = bucket_of(index, symbol_table_string(table, entry.st_name));
        index->links[i] = index->links[bucket];
        index->links[bucket] = i + 1;
    }
    return index;
}

bool name_index_foreach(const NameIndex *index, const char *name, ImageSymbolFunc *func, void *data)
{
    const SymbolTable *table = &index->table;
    GElf_Sym entry;

    for (uint32_t link = table->count ? index->links[bucket_of(index, name)] : 0; link;
         link = index->links[link - 1]) {
        if (!symbol_table_definition(table, link - 1, &entry) ||
            !g_str_equal(symbol_table_string(table, entry.st_name), name))
            continue;

        const ImageSymbol symbol = symbol_table_describe(table, &entry);
        if (!func(&symbol, data))
            return false;
    }
    return true;
}
