#include "recorder/accounting/heap/blocks.h"

#include <glib.h>

enum { INITIAL_CAPACITY = 16, ROOMY_CAPACITY = 2048, UNTRIMMED_CAPACITY = 1 << 19 };

/* A collision costs a mispredicted branch, which is most of the time while all is in cache. */
static size_t limit_of(size_t capacity)
{
    return capacity < ROOMY_CAPACITY ? capacity / 4 : capacity / 4 * 3;
}

/* Gives the part the least capacity that has room for one more block. */
static void fit(BlockTable *table, BlockPart *part)
{
    const BlockPart old = *part;
    const size_t old_capacity = old.entries ? (size_t)old.mask + 1 : 0;
    size_t capacity = INITIAL_CAPACITY;

    while (limit_of(capacity) <= old.count)
        capacity *= 2;
    if (capacity == old_capacity)
        return;
    table->capacity += capacity - old_capacity;
    *part = (BlockPart){ g_new0(Block, capacity), old.count, limit_of(capacity),
                         (uint32_t)(capacity - 1), (uint16_t)__builtin_clzl(capacity - 1) };
    for (size_t i = 0; i < old_capacity; i++)
        if (old.entries[i].address)
            *block_part_probe(part, old.entries[i].address) = old.entries[i];
    g_free(old.entries);
}

void block_part_grow(BlockTable *table, BlockPart *part)
{
    /* A heap that moves on through the address space leaves large parts empty behind it. */
    if (table->capacity > MAX(UNTRIMMED_CAPACITY, table->trimmed_capacity / 8 * 9)) {
        for (size_t i = 0; i < BLOCK_TABLE_PARTS; i++)
            if (table->parts[i].count < table->parts[i].limit / 4)
                fit(table, &table->parts[i]);
        table->trimmed_capacity = table->capacity;
    }
    fit(table, part);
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

void block_table_sift(BlockTable *table, bool (*func)(Block *, void *), void *data)
{
    for (BlockPart *part = table->parts; part < table->parts + BLOCK_TABLE_PARTS; part++) {
        if (part->is_sifted || !part->entries)
            continue;
        part->is_sifted = true;
        for (size_t i = 0; i <= part->mask; i++)
            if (part->entries[i].address && func(&part->entries[i], data))
                part->is_sifted = false;
    }
}
