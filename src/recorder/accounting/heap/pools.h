/* The blocks of allocators other than the host's malloc: which pool each belongs to, and which
 * backing memory, a malloc block or a mapping, it lies in. Not thread-safe.
 *
 * A pool's block is in the process's block table like any other. It ends when it is freed, when its
 * pool is reset, when its backing memory is released, or when its address is given out again.
 *
 * Backing memory counts in no metric. While it holds live blocks it is out of the block table, so
 * that no two blocks there overlap. An empty backing block is in the table, and can be leaked. */
#ifndef PLUGPROF_RECORDER_ACCOUNTING_HEAP_POOLS_H
#define PLUGPROF_RECORDER_ACCOUNTING_HEAP_POOLS_H

#include "recorder/accounting/heap/accounting.h"
#include "wire/pools.h"

/* Flipped in the address of a POOL_KIND_OVERLAY block, to tell an arena's first block from the
 * arena. The block table keeps 48 bits of an address, and no heap lies where the flip leads. */
#define POOL_OVERLAY_BIT (UINT64_C(1) << 47)

typedef struct {
    PoolAction action; /* an unknown action or kind is ignored */
    PoolKind kind;
    SiteId site; /* of POOL_ALLOCATED and POOL_RESIZED */
    uint64_t pool, address, size;
    HeapHistory *history;
} PoolChange;

void heap_pools_apply(HeapAccounting *accounting, ProcessHeap *heap, const PoolChange *change);

/* A library is gone from `start` up to `end`, and with it the blocks of its static arenas. */
void heap_pools_unloaded(HeapAccounting *accounting, ProcessHeap *heap, const Module *module,
                         uint64_t start, uint64_t end);

/* Whether the host will free the block by itself: its pool, or an ancestor, has been reset. */
bool heap_pools_will_free(const ProcessHeap *heap, uint64_t block);

typedef struct {
    uint64_t id;    /* of the pool */
    bool is_recent; /* it was seen to be created, after the process loaded its first plugin */
    /* How many pools had been reset or destroyed before the block was allocated. A host does that
     * after each row or request, so this measures its work. */
    uint32_t round;
    uint32_t later_rounds; /* and how many have been since */
} PoolMembership;

/* All zero unless the block is in a POOL_KIND_SCOPED pool. */
PoolMembership heap_pools_membership(const ProcessHeap *heap, uint64_t block);

/* Whether any live block of a pool lies in the mapping from `start` up to `end`. */
bool heap_pools_use_mapping(const ProcessHeap *heap, uint64_t start, uint64_t end);
/* Whether `address` is in a malloc block that pools' blocks lie in, or might. */
bool heap_pools_is_backing(const ProcessHeap *heap, uint64_t address);
/* Whether the word at `address` is an allocator's bookkeeping or free space, so that a pointer
 * there keeps no block alive. */
bool heap_pools_is_dead_space(ProcessHeap *heap, uint64_t address);

/* For the rest of this folder. All but the first two need `heap->pools`. */

/* `block` has just been added by malloc. `for_pool`: an allocator asked for it. */
void heap_pools_malloced(ProcessHeap *heap, const Block *block, bool for_pool);
/* Forgets the pools, and leaves the sites' amounts as they are. */
void heap_pools_clear(ProcessHeap *heap);
/* Before malloc's block at `address` is removed or replaced: ends the blocks in it. */
void heap_pools_freeing(HeapAccounting *accounting, ProcessHeap *heap, uint64_t address);
void heap_pools_unmapped(HeapAccounting *accounting, ProcessHeap *heap, uint64_t start,
                         uint64_t end);

#endif
