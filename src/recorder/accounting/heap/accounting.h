/* Heap accounting: which blocks are live, and the totals and peaks of each site, which is one stack
 * in one thread. Its memory follows live blocks and sites, not events. Not thread-safe. */
#ifndef PLUGPROF_RECORDER_ACCOUNTING_HEAP_ACCOUNTING_H
#define PLUGPROF_RECORDER_ACCOUNTING_HEAP_ACCOUNTING_H

#include "recorder/accounting/heap/blocks.h"
#include "recorder/accounting/heap/sites.h"
#include "recorder/output/emitter.h"
#include "wire/events.h"

typedef struct HeapAccounting HeapAccounting;

typedef struct {
    uint64_t heap_sample;  /* as in RunRecord */
    bool track_unselected; /* keep blocks that --plugin leaves out, though they are not written */
} HeapAccountingOptions;

/* The latest allocation and free of one thread. Starts out as zeros. */
typedef struct {
    uint64_t allocated;
    Block freed;
    Block freed_from_pool;
    uint64_t pool; /* of `freed_from_pool` */
} HeapHistory;

typedef struct {
    /* EVENT_ALLOCATED: an address that is live already counts as freed first. EVENT_FREED: an
     * unknown address is ignored. EVENT_NOT_FREED takes back the history's latest free. */
    EventType type;
    SiteId site; /* of an allocation, like `size` */
    uint64_t address, size;
    ProcessHeap *heap;
    HeapHistory *history;
} HeapChange;

/* `emitter` may be NULL if nothing is to be written. */
HeapAccounting *heap_accounting_new(Stacks *stacks, Emitter *emitter,
                                    const HeapAccountingOptions *options);
void heap_accounting_free(HeapAccounting *accounting);

/* Sets `process->heap`, if need be. */
ProcessHeap *heap_accounting_heap(HeapAccounting *accounting, Process *process);
/* Valid until the thread has ended and the accounting is next written. `cut`: the stack has no
 * root. */
SiteId heap_accounting_site(HeapAccounting *accounting, Thread *thread, StackId stack, bool cut);

enum { HEAP_BATCH = 64 };

/* Applies up to HEAP_BATCH changes in order. In a large heap nearly every change misses the cache,
 * so a batch is prefetched. */
void heap_accounting_apply(HeapAccounting *accounting, const HeapChange *changes, size_t count);

/* Its blocks stay "live at the end", and no longer count towards peaks. Clears `process->heap`. */
void heap_accounting_stop_process(HeapAccounting *accounting, Process *process);

/* Live bytes now, and the most since the last call. */
void heap_accounting_take_levels(HeapAccounting *accounting, uint64_t *live, uint64_t *high);
/* Writes what has changed. */
void heap_accounting_write(HeapAccounting *accounting);
/* For a new file: what is live will be written again, and peaks start from now. */
void heap_accounting_restart(HeapAccounting *accounting);

/* The most memory that the blocks took at one time, with an estimate of their headers. */
uint64_t process_heap_peak_footprint(const ProcessHeap *heap);
StackId process_heap_site_stack(const ProcessHeap *heap, SiteId site);
/* A site's `live.objects` is at least the number of its entries in the block table. */
const SiteTable *process_heap_sites(const ProcessHeap *heap);
BlockTable *process_heap_blocks(ProcessHeap *heap);
StackId process_heap_stack(const ProcessHeap *heap, const Block *block);
Thread *process_heap_thread(const ProcessHeap *heap, const Block *block);

/* Calls `func` whenever a block whose `mark` is set leaves the block table. */
typedef void MarkedBlockFunc(void *data, Process *process, const Block *block);
void heap_accounting_watch_marked(HeapAccounting *accounting, MarkedBlockFunc *func, void *data);

/* Calls `func` for each allocation and free under a plugin. `change` is negative for a free.
 * `thread` allocated the block. */
typedef void PluginChangeFunc(void *data, const Thread *thread, StackId stack, Amount change);
void heap_accounting_watch_plugins(HeapAccounting *accounting, PluginChangeFunc *func, void *data);

/* While plugins are watched, each other stack has a HostStack. NULL if it has none, or with no
 * heap.
 */
const HostStack *process_heap_host_stack(const ProcessHeap *heap, StackId stack);
/* `allocations` is the count at all of them. */
typedef void HostStackFunc(void *data, StackId stack, const HostStack *host, uint64_t allocations);
void process_heap_foreach_host_stack(const ProcessHeap *heap, HostStackFunc *func, void *data);

/* The live blocks that came from malloc, as an array of Block in which `site` is a StackId. */
GArray *process_heap_copy_blocks(const ProcessHeap *heap);
/* Enters such blocks for the child of a fork. They count in no metric. */
void heap_accounting_inherit(HeapAccounting *accounting, Thread *thread, const GArray *blocks);

#endif
