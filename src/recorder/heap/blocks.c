#include "recorder/heap/blocks.h"

#include <glib.h>

enum { INITIAL_CAPACITY = 16, ROOMY_CAPACITY = 2048 };

void block_part_grow(BlockTable *table, BlockPart *part)
{
    const BlockPart old = *part;
    const size_t capacity = old.entries ? 2 * ((size_t)old.mask + 1) : INITIAL_CAPACITY;

    table->capacity += old.entries ? capacity / 2 : capacity;
    part->entries = g_new0(Block, capacity);
    part->mask = (uint32_t)(capacity - 1);
    part->shift = (uint32_t)__builtin_clzl(capacity - 1);
    /* A collision costs a mispredicted branch, which is most of the time while all is in cache. */
    part->limit = capacity < ROOMY_CAPACITY ? capacity / 4 : capacity / 4 * 3;
    for (size_t i = 0; old.entries && i <= old.mask; i++)
        if (old.entries[i].address)
            *block_part_probe(part, old.entries[i].address) = old.entries[i];
    g_free(old.entries);
}

void block_part_close_gap(BlockPart *part, size_t gap)
{
    for (size_t next = (gap + 1) & part->mask; part->entries[next].address;
         next = (next + 1) & part->mask) {
        const size_t home = block_home(part, part->entries[next].address);

        if (((next - home) & part->mask) >= ((next - gap) & part->mask)) {
            part->entries[gap] = part->entries[next];
            gap = next;
        }
    }
    part->entries[gap] = (Block){ 0 };
}

void block_table_clear(BlockTable *table)
{
    for (size_t i = 0; i < BLOCK_TABLE_PARTS; i++)
        g_free(table->parts[i].entries);
    *table = (BlockTable){ 0 };
}

void block_table_foreach(const BlockTable *table, void (*func)(Block *, void *), void *data)
{
    for (const BlockPart *part = table->parts; part < table->parts + BLOCK_TABLE_PARTS; part++)
        for (size_t i = 0; part->entries && i <= part->mask; i++)
            if (part->entries[i].address)
                func(&part->entries[i], data);
}
