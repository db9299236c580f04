#include "recorder/scan/block_lookup.h"

struct BlockLookup {
    const BlockTable *table;
    size_t probes_left;
    GPtrArray *sorted; /* Block; NULL until the probes are used up */

    /* The previous call, and the last block that begins at or below its address. */
    uint64_t grid_first, address;
    const Block *below;
};

BlockLookup *block_lookup_new(const BlockTable *table)
{
    BlockLookup *lookup = g_new(BlockLookup, 1);

    *lookup = (BlockLookup){ table, .probes_left = table->capacity };
    return lookup;
}

void block_lookup_free(BlockLookup *lookup)
{
    g_clear_pointer(&lookup->sorted, g_ptr_array_unref);
    g_free(lookup);
}

static void add_block(Block *block, void *blocks)
{
    g_ptr_array_add(blocks, block);
}

static int by_address(const void *a, const void *b)
{
    const uint64_t one = (*(Block *const *)a)->address, other = (*(Block *const *)b)->address;

    return (one > other) - (one < other);
}

static int compare_to_block(const void *key, const void *element)
{
    const uint64_t address = *(const uint64_t *)key;
    const Block *block = *(Block *const *)element;

    return address < block->address ? -1 : address >= block->address + block_size(block);
}

static const Block *search_sorted(BlockLookup *lookup, uint64_t address)
{
    if (!lookup->sorted) {
        lookup->sorted = g_ptr_array_new();
        block_table_foreach(lookup->table, add_block, lookup->sorted);
        g_ptr_array_sort(lookup->sorted, by_address);
    }

    Block **found = lookup->sorted->len
                        ? bsearch(&address, lookup->sorted->pdata, lookup->sorted->len,
                                  sizeof *found, compare_to_block)
                        : NULL;
    return found ? *found : NULL;
}

const Block *block_lookup_find(BlockLookup *lookup, uint64_t address, BlockGrid grid)
{
    const bool continues = grid.first == lookup->grid_first && address >= lookup->address;
    const uint64_t floor = continues ? lookup->address + 1 : grid.first;
    const Block *below = NULL;

    if (address < grid.first)
        return NULL;
    for (uint64_t start = address - (address - grid.first) % grid.step; !below && start >= floor;
         start -= grid.step) {
        if (!lookup->probes_left)
            return search_sorted(lookup, address);
        lookup->probes_left--;
        below = block_table_find(lookup->table, start);
    }
    if (below || !continues)
        lookup->below = below;
    lookup->grid_first = grid.first;
    lookup->address = address;
    return lookup->below && address < lookup->below->address + block_size(lookup->below)
               ? lookup->below
               : NULL;
}
