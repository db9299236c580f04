/* The memory of a malloc that is not glibc's. Its layout is not known, but its live blocks are. The
 * rest is free space, caches and tables, which are full of addresses and hold no block. */
#ifndef PLUGPROF_RECORDER_SCAN_FOREIGN_HEAP_H
#define PLUGPROF_RECORDER_SCAN_FOREIGN_HEAP_H

#include "recorder/accounting/heap/accounting.h"
#include "recorder/os/procfs.h"

typedef struct ForeignHeap ForeignHeap;

/* `heap` must know every live block, and must not change while this is in use. */
ForeignHeap *foreign_heap_new(ProcessHeap *heap);
void foreign_heap_free(ForeignHeap *foreign);

/* The start of the live block whose usable bytes include `address`, or 0. */
uint64_t foreign_heap_block_at(const ForeignHeap *foreign, uint64_t address);
/* For an address in `mapping`, which may be NULL, and in no live block. */
bool foreign_heap_is_dead_space(const ForeignHeap *foreign, const Mapping *mapping,
                                uint64_t address);

#endif
