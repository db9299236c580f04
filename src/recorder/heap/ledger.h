/* Heap accounting: which blocks are live, and the totals and peaks of each site, which is one stack
 * in one thread. Its memory follows live blocks and sites, not events. Not thread-safe. */
#ifndef PLUGPROF_RECORDER_HEAP_LEDGER_H
#define PLUGPROF_RECORDER_HEAP_LEDGER_H

#include "recorder/heap/blocks.h"
#include "recorder/output/journal.h"

typedef struct HeapLedger HeapLedger;
typedef struct Site Site;

typedef struct {
    uint64_t heap_sample;  /* as in RunRecord */
    bool track_unselected; /* keep blocks that --plugin leaves out, though they are not written */
} HeapLedgerOptions;

/* What one thread did last. Starts out as zeros. */
typedef struct {
    uint64_t allocated;
    Block freed;
} HeapHistory;

HeapLedger *heap_ledger_new(Stacks *stacks, Journal *journal, const HeapLedgerOptions *options);
void heap_ledger_free(HeapLedger *ledger);

/* Valid until the thread has ended and the ledger is next written. `cut`: the stack lacks its root.
 */
Site *heap_ledger_site(HeapLedger *ledger, Thread *thread, StackId stack, bool cut);

/* An address that is live already counts as freed first. A free of an unknown one is passed over.
 */
void heap_ledger_allocated(HeapLedger *ledger, Site *site, uint64_t address, uint64_t size,
                           HeapHistory *history);
void heap_ledger_freed(HeapLedger *ledger, ProcessHeap *heap, uint64_t address,
                       HeapHistory *history);
/* Takes back the latest heap_ledger_freed() of this history. */
void heap_ledger_not_freed(HeapLedger *ledger, ProcessHeap *heap, uint64_t address,
                           HeapHistory *history);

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
