/* The anonymous mappings of a process, by the site that made them. Sizes are rounded up to whole
 * pages. Not thread-safe. */
#ifndef PLUGPROF_RECORDER_ACCOUNTING_HEAP_MAPPINGS_H
#define PLUGPROF_RECORDER_ACCOUNTING_HEAP_MAPPINGS_H

#include "recorder/accounting/heap/accounting.h"

typedef struct {
    uint64_t start, end;
    SiteId site;
    bool is_allocators;   /* an allocator's own memory, which `mapped_space` leaves out */
    bool is_mallocs;      /* that allocator is of POOL_KIND_MALLOC */
    bool is_host_mallocs; /* that allocator is the one that the agent forwards to */
    bool is_code;
} HeapMapping;

/* `mapping` replaces whatever it overlaps. */
void heap_mappings_add(HeapAccounting *accounting, ProcessHeap *heap, HeapMapping mapping);
/* Ends the pool blocks in the range too. */
void heap_mappings_remove(HeapAccounting *accounting, ProcessHeap *heap, uint64_t start,
                          uint64_t end);
/* Frees malloc's blocks that begin in the range, whose heap has been destroyed. */
void heap_mappings_free_blocks(HeapAccounting *accounting, ProcessHeap *heap, uint64_t start,
                               uint64_t size);
/* NULL if none is there. Valid until the mappings next change. */
const HeapMapping *heap_mappings_find(const ProcessHeap *heap, uint64_t address);
/* Takes the mapping at `address` out of `mapped_space`. */
void heap_mappings_give_to_allocator(ProcessHeap *heap, uint64_t address);
/* In address order. */
void heap_mappings_foreach(const ProcessHeap *heap, void (*func)(const HeapMapping *, void *),
                           void *data);
/* The most bytes that were mapped at one time, the allocators' included. */
uint64_t heap_mappings_peak(const ProcessHeap *heap);
/* Forgets the mappings, and leaves the sites' amounts as they are. */
void heap_mappings_clear(ProcessHeap *heap);

#endif
