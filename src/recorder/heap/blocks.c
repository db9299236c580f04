/* Linear probing, with no tombstones: a heap's churn would fill the table with them. */
#include "recorder/heap/blocks.h"

#include <glib.h>

enum { INITIAL_CAPACITY = 256 };

#define ADDRESS_MASK ((UINT64_C(1) << 48) - 1)

static uint64_t hash(uint64_t address)
{
    return address * UINT64_C(0x9e3779b97f4a7c15);
}

static BlockPart *part_of(const BlockTable *table, uint64_t address)
{
    return (BlockPart *)&table->parts[hash(address) / (UINT64_MAX / BLOCK_TABLE_PARTS + 1)];
}

static size_t home_of(const BlockPart *part, uint64_t address)
{
    return hash(address) >> 30 & part->mask;
}

/* The entry that holds `address`, or else the empty one where it belongs. */
static Block *probe(const BlockPart *part, uint64_t address)
{
    size_t index = home_of(part, address);

    while (part->entries[index].address && part->entries[index].address != address)
        index = (index + 1) & part->mask;
    return &part->entries[index];
}

static void grow(BlockPart *part)
{
    const BlockPart old = *part;
    const size_t capacity = old.entries ? 2 * (old.mask + 1) : INITIAL_CAPACITY;

    part->entries = g_new0(Block, capacity);
    part->mask = capacity - 1;
    for (size_t i = 0; old.entries && i <= old.mask; i++)
        if (old.entries[i].address)
            *probe(part, old.entries[i].address) = old.entries[i];
    g_free(old.entries);
}

void block_table_clear(BlockTable *table)
{
    for (size_t i = 0; i < BLOCK_TABLE_PARTS; i++)
        g_free(table->parts[i].entries);
    *table = (BlockTable){ 0 };
}

Block *block_table_claim(BlockTable *table, uint64_t address)
{
    address &= ADDRESS_MASK;

    BlockPart *part = part_of(table, address);
    if (G_UNLIKELY(part->count >= part->mask / 4 * 3))
        grow(part);

    Block *entry = probe(part, address);
    part->count += !entry->address;
    return entry;
}

Block *block_table_find(const BlockTable *table, uint64_t address)
{
    address &= ADDRESS_MASK;

    const BlockPart *part = part_of(table, address);
    Block *entry = part->entries ? probe(part, address) : NULL;
    return entry && entry->address ? entry : NULL;
}

bool block_table_take(BlockTable *table, uint64_t address, Block *block)
{
    Block *hole = block_table_find(table, address);

    if (!hole)
        return false;
    *block = *hole;

    /* Entries that had to pass the hole move back into it. */
    BlockPart *part = part_of(table, block->address);
    size_t gap = (size_t)(hole - part->entries);
    for (size_t next = gap; part->entries[next = (next + 1) & part->mask].address;) {
        const size_t home = home_of(part, part->entries[next].address);

        if (((next - home) & part->mask) >= ((next - gap) & part->mask)) {
            part->entries[gap] = part->entries[next];
            gap = next;
        }
    }
    part->entries[gap] = (Block){ 0 };
    part->count--;
    return true;
}

size_t block_table_count(const BlockTable *table)
{
    size_t count = 0;

    for (size_t i = 0; i < BLOCK_TABLE_PARTS; i++)
        count += table->parts[i].count;
    return count;
}

void block_table_foreach(const BlockTable *table, void (*func)(Block *, void *), void *data)
{
    for (const BlockPart *part = table->parts; part < table->parts + BLOCK_TABLE_PARTS; part++)
        for (size_t i = 0; part->entries && i <= part->mask; i++)
            if (part->entries[i].address)
                func(&part->entries[i], data);
}
