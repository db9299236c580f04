/* Heap accounting: which blocks are live, and the totals and peaks of each site, which is one stack
 * in one thread. Its memory follows live blocks and sites, not events. Not thread-safe. */
#ifndef PLUGPROF_RECORDER_HEAP_LEDGER_H
#define PLUGPROF_RECORDER_HEAP_LEDGER_H

#include "recorder/heap/blocks.h"
#include "recorder/heap/sites.h"
#include "recorder/output/journal.h"
#include "wire/events.h"

typedef struct HeapLedger HeapLedger;

typedef struct {
    uint64_t heap_sample;  /* as in RunRecord */
    bool track_unselected; /* keep blocks that --plugin leaves out, though they are not written */
} HeapLedgerOptions;

/* What one thread did last. Starts out as zeros. */
typedef struct {
    uint64_t allocated;
    Block freed;
} HeapHistory;

typedef struct {
    /* EVENT_ALLOCATED: an address that is live already counts as freed first. EVENT_FREED: an
     * unknown address is passed over. EVENT_NOT_FREED takes back the history's latest free. */
    EventType type;
    SiteId site; /* of an allocation, like `size` */
    uint64_t address, size;
    ProcessHeap *heap;
    HeapHistory *history;
} HeapChange;

HeapLedger *heap_ledger_new(Stacks *stacks, Journal *journal, const HeapLedgerOptions *options);
void heap_ledger_free(HeapLedger *ledger);

/* Sets `process->heap`, if need be. */
ProcessHeap *heap_ledger_heap(HeapLedger *ledger, Process *process);
/* Valid until the thread has ended and the ledger is next written. `cut`: the stack has no root. */
SiteId heap_ledger_site(HeapLedger *ledger, Thread *thread, StackId stack, bool cut);

/* Applies the changes in order. In a large heap nearly each one misses the cache, and a few dozen
 * at a time wait for their memory together. */
void heap_ledger_apply(HeapLedger *ledger, const HeapChange *changes, size_t count);

/* Its blocks stay "live at the end", and no longer count towards peaks. Clears `process->heap`. */
void heap_ledger_stop_process(HeapLedger *ledger, Process *process);

/* Live bytes now, and the most since the last call. */
void heap_ledger_take_levels(HeapLedger *ledger, uint64_t *live, uint64_t *high);
/* Writes what has changed. */
void heap_ledger_write(HeapLedger *ledger);
/* For a new file: what is live will be written again, and peaks start from now. */
void heap_ledger_restart(HeapLedger *ledger);

BlockTable *process_heap_blocks(ProcessHeap *heap);
StackId process_heap_stack(const ProcessHeap *heap, const Block *block);
Thread *process_heap_thread(const ProcessHeap *heap, const Block *block);

/* Has `func` told of each block with a mark that is freed. */
typedef void MarkedBlockFunc(void *data, Process *process, const Block *block);
void heap_ledger_watch_marked(HeapLedger *ledger, MarkedBlockFunc *func, void *data);

#endif
