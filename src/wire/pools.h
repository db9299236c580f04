/* What happens to the blocks of an allocator other than the host's malloc. */
#ifndef PLUGPROF_WIRE_POOLS_H
#define PLUGPROF_WIRE_POOLS_H

#include <stdint.h>

/* A comment lists the values that the action uses. Like malloc's events, an action that releases
 * memory is sent before the real call, and one that acquires memory after it. */
typedef enum {
    POOL_ALLOCATED = 1,      /* pool, address, size */
    POOL_FREED,              /* address */
    POOL_RESIZED,            /* address, size: in the pool of the thread's latest POOL_FREED */
    POOL_NOT_FREED,          /* takes back the thread's latest POOL_FREED: a resize failed */
    POOL_CREATED,            /* pool, and its parent or 0 as the address */
    POOL_REPARENTED,         /* the same */
    POOL_CLEARED,            /* pool: its own blocks end, and its children stay */
    POOL_RESET,              /* pool: its blocks end, and its children are destroyed */
    POOL_DESTROYED,          /* pool: the same, and the pool itself ends */
    POOL_CHILDREN_CLEARED,   /* pool: the blocks of all its descendants end */
    POOL_CHILDREN_DESTROYED, /* pool */
} PoolAction;

typedef enum {
    /* The host's pools, which also free the blocks that nobody frees one by one. */
    POOL_KIND_SCOPED,
    /* An allocator like malloc, all of whose blocks are seen. It has no pools. */
    POOL_KIND_MALLOC,
    /* The user's allocator, of which nothing else is known. */
    POOL_KIND_CUSTOM,
    /* The same, but the memory that its blocks lie in goes on counting beside them. */
    POOL_KIND_OVERLAY,
    POOL_KIND_COUNT
} PoolKind;

/* How to read a call of an allocator's function. Arguments are counted from 1, and 0 means none. */
typedef struct {
    uint8_t action : 4;    /* a PoolAction */
    uint8_t kind : 3;      /* a PoolKind */
    uint8_t is_string : 1; /* the result is a string, which gives the size */
    uint8_t pool; /* without this argument, the pool is the allocator's current or only one */
    uint8_t address;
    uint8_t size;
    uint8_t count : 4;      /* multiplies the size */
    uint8_t addend : 4;     /* is then added to it */
    uint8_t result : 4;     /* the argument through which it is returned; 0 for the return value */
    uint8_t usable : 4;     /* if not NULL, it receives the size that the caller may use */
    uint16_t constant : 15; /* no argument: a number of bytes that is added too */
    uint16_t is_unset : 1;  /* the new block has no contents yet, and may be cleared */
} AllocatorSignature;

/* The data of an allocator's probe. */
typedef union {
    struct {
        AllocatorSignature signature;
        uint64_t current_pool; /* the address of the variable that holds it, or 0 */
    };
    uint64_t words[2];
} AllocatorProbe;

_Static_assert(sizeof(AllocatorProbe) == 16, "one layout for all");

/* The pool of an allocator that has none. No real pool has such an address. */
static inline uint64_t pool_of_kind(PoolKind kind)
{
    return (uint64_t)kind + 1;
}

#endif
