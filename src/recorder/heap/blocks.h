/* The live blocks of one process, by address: 16 bytes an entry, in tables at least 3/8 full. */
#ifndef PLUGPROF_RECORDER_HEAP_BLOCKS_H
#define PLUGPROF_RECORDER_HEAP_BLOCKS_H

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

/* Each part grows by itself, so that growing never needs much more memory or time. */
enum { BLOCK_TABLE_PARTS = 16 };

typedef struct {
    Block *entries;
    size_t count;
    size_t mask; /* the capacity less one; 0 with no entries */
} BlockPart;

/* Starts out as zeros. */
typedef struct {
    BlockPart parts[BLOCK_TABLE_PARTS];
} BlockTable;

static inline uint64_t block_size(const Block *block)
{
    return (uint64_t)block->size_high << 32 | block->size_low;
}

void block_table_clear(BlockTable *table);

/* Pointers into the table are valid until it next changes. */

/* The entry for `address`, which must not be 0. If it is new, its address is 0: fill it in. */
Block *block_table_claim(BlockTable *table, uint64_t address);
Block *block_table_find(const BlockTable *table, uint64_t address);
/* Removes the block and copies it out. False if there is none. */
bool block_table_take(BlockTable *table, uint64_t address, Block *block);

size_t block_table_count(const BlockTable *table);
void block_table_foreach(const BlockTable *table, void (*func)(Block *, void *), void *data);

#endif
