/* The live blocks of one process, in a hash table by address. An entry takes 16 bytes. Once a
 * growing table is larger than 16 MiB, at least 3/8 of its entries are in use. It uses linear
 * probing without tombstones, since a heap's churn would fill the table with them. */
#ifndef PLUGPROF_RECORDER_ACCOUNTING_HEAP_BLOCKS_H
#define PLUGPROF_RECORDER_ACCOUNTING_HEAP_BLOCKS_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef struct {
    uint64_t address : 48; /* 0 in an empty entry */
    uint64_t size_high : 8;
    uint64_t mark : 8; /* 0 when added; for the unload check to use */
    uint32_t size_low;
    uint32_t site;
} Block;

/* Each part grows by itself, so that growing never needs much more memory or time. The blocks of a
 * region share a part, so that one thread's work on its own arena touches little of the table. */
enum { BLOCK_TABLE_PARTS = 512, BLOCK_REGION = 256 << 10 };

typedef struct {
    Block *entries;
    size_t count, limit;
    uint32_t mask;  /* the capacity less one; 0 with no entries */
    uint16_t shift; /* of a hash, to leave an index */
    bool is_sifted; /* block_table_sift() has no block to show here */
} BlockPart;

/* Starts out as zeros. Pointers into it are valid until it next changes. */
typedef struct {
    size_t capacity;
    size_t trimmed_capacity; /* after empty parts were last shrunk */
    BlockPart parts[BLOCK_TABLE_PARTS];
} BlockTable;

static inline uint64_t block_size(const Block *block)
{
    return (uint64_t)block->size_high << 32 | block->size_low;
}

void block_table_clear(BlockTable *table);
void block_table_foreach(const BlockTable *table, void (*func)(Block *, void *), void *data);
/* The same, but may leave out each block for which `func` has returned false in an earlier call. */
void block_table_sift(BlockTable *table, bool (*func)(Block *, void *), void *data);

/* What follows runs twice for each allocation, and so is inline. */

void block_part_grow(BlockTable *table, BlockPart *part);
/* Moves back the entries that had to pass the one just emptied. */
void block_part_close_gap(BlockPart *part, size_t gap);

static inline BlockPart *block_part_of(const BlockTable *table, uint64_t address)
{
    const uint32_t hash = (uint32_t)((address << 16 >> 16) / BLOCK_REGION) * 0x9e3779b1u;

    return (BlockPart *)&table->parts[hash / (UINT32_MAX / BLOCK_TABLE_PARTS + 1)];
}

static inline size_t block_home(const BlockPart *part, uint64_t address)
{
    const uint64_t product = (address << 16 >> 16) * UINT64_C(0x9e3779b97f4a7c15);

    /* One multiplication leaves evenly spaced addresses in clusters. */
    return (product ^ product >> 32) * UINT64_C(0xd6e8feb86659fd93) >> part->shift;
}

/* The entry that holds `address`, or else the empty one where it belongs. */
static inline Block *block_part_probe(const BlockPart *part, uint64_t address)
{
    size_t index = block_home(part, address);

    while (part->entries[index].address && part->entries[index].address != address << 16 >> 16)
        index = (index + 1) & part->mask;
    return &part->entries[index];
}

/* The entry for `address`, which must not be 0. If it is new, its address is 0: fill it in. */
static inline Block *block_table_claim(BlockTable *table, uint64_t address)
{
    BlockPart *part = block_part_of(table, address);

    if (__builtin_expect(part->count >= part->limit, 0))
        block_part_grow(table, part);

    Block *entry = block_part_probe(part, address);
    part->count += !entry->address;
    part->is_sifted = false;
    return entry;
}

static inline Block *block_table_find(const BlockTable *table, uint64_t address)
{
    const BlockPart *part = block_part_of(table, address);
    Block *entry = part->entries ? block_part_probe(part, address) : NULL;

    return entry && entry->address ? entry : NULL;
}

/* Removes the block and copies it out. False if there is none. */
static inline bool block_table_take(BlockTable *table, uint64_t address, Block *block)
{
    BlockPart *part = block_part_of(table, address);
    Block *entry = block_table_find(table, address);

    if (!entry)
        return false;
    *block = *entry;
    *entry = (Block){ 0 };
    part->count--;

    const size_t index = (size_t)(entry - part->entries);
    if (part->entries[(index + 1) & part->mask].address)
        block_part_close_gap(part, index);
    return true;
}

/* Too large to stay in the cache. */
static inline bool block_table_is_large(const BlockTable *table)
{
    return table->capacity > 16384;
}

/* Where a search for `address` starts, and mostly ends; NULL if there is no such place yet. */
static inline const Block *block_table_guess(const BlockTable *table, uint64_t address)
{
    const BlockPart *part = block_part_of(table, address);

    return part->entries ? &part->entries[block_home(part, address)] : NULL;
}

#endif
