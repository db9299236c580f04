/* The state behind pools.h, which pools.c and backing.c share. */
#ifndef PLUGPROF_RECORDER_ACCOUNTING_HEAP_POOL_TABLE_H
#define PLUGPROF_RECORDER_ACCOUNTING_HEAP_POOL_TABLE_H

#include "recorder/accounting/heap/pools.h"
#include "recorder/accounting/heap/process_heap.h"

typedef struct Pool Pool;

/* A malloc block or a mapping that pool blocks lie in, or might. */
typedef struct {
    uint64_t start, end;
    Block block;    /* the malloc block, while it is out of the table; else its address is 0 */
    uint32_t first; /* of its list of PoolBlock; 0 if it is empty */
    bool is_mapping;
    PoolKind kind;    /* of its latest block */
    bool is_orphaned; /* the plugin that allocated it has been unloaded */
} Backing;

/* Each block is in two doubly linked lists. A link is an index into PoolTable.blocks, or 0. */
enum { LIST_OF_POOL, LIST_OF_BACKING, LIST_COUNT };

typedef struct {
    uint64_t address; /* 0 in a vacant element */
    Pool *pool;
    Backing *backing; /* NULL if it is not known */
    struct {
        uint32_t previous, next;
    } links[LIST_COUNT];
    uint32_t round; /* see PoolMembership */
} PoolBlock;

struct PoolTable {
    GHashTable *pools; /* id -> Pool */
    Pool *latest_pool;
    GTree *backings; /* start -> Backing */
    Backing *latest_backing;
    GArray *blocks;   /* PoolBlock; element 0 is unused */
    uint32_t vacant;  /* the first of a list through LIST_OF_POOL */
    uint32_t rounds;  /* see PoolMembership */
    GArray *sorted;   /* the blocks' addresses in order; NULL when that is out of date */
    BlockTable index; /* by address; `site` holds an index into `blocks` */
};

static inline PoolBlock *pool_block_at(const PoolTable *table, uint32_t index)
{
    return &g_array_index(table->blocks, PoolBlock, index);
}

/* Starts the index of the malloc blocks that could hold others. */
void backing_index_init(ProcessHeap *heap);
/* Adds a malloc block to the index if it is large enough, or if `always`. */
void backing_index_add(PoolTable *table, const Block *block, bool always);
void backing_index_remove(PoolTable *table, Backing *backing);
/* The indexed memory around `address`, or NULL. */
Backing *backing_at(const PoolTable *table, uint64_t address);

/* The memory around a new block, ready to take it: out of the metrics and of the block table.
 * NULL if it is not known. */
Backing *backing_acquire(HeapAccounting *accounting, ProcessHeap *heap, uint64_t address,
                         PoolKind kind);
/* After its last block has ended: puts a malloc block back in the table. */
void backing_release(ProcessHeap *heap, Backing *backing);

#endif
