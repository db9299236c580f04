/* The state that the files of this folder share, and the two steps by which a block begins and
 * ends. Other folders use accounting.h. */
#ifndef PLUGPROF_RECORDER_ACCOUNTING_HEAP_PROCESS_HEAP_H
#define PLUGPROF_RECORDER_ACCOUNTING_HEAP_PROCESS_HEAP_H

#include "recorder/accounting/heap/accounting.h"

typedef struct PoolTable PoolTable;
typedef struct MappingTable MappingTable;

struct ProcessHeap {
    Process *process;
    bool stopped;
    PoolTable *pools;       /* NULL until the process uses a pool */
    MappingTable *mappings; /* NULL until it maps memory */
    /* The memory that the blocks take, with an estimate of the allocator's headers, now and at the
     * most. A pool's block adds nothing if the memory around it is known. */
    int64_t footprint, peak_footprint;
    GHashTable *host_stacks; /* StackId -> HostStack */
    uint64_t host_allocations;
    SiteTable sites;
    BlockTable blocks;
};

struct HeapAccounting {
    Stacks *stacks;
    Emitter *emitter;
    HeapAccountingOptions options;
    HeapLevel all;
    int64_t high;
    GHashTable *plugin_levels; /* Module, or NULL for the host -> HeapLevel */
    GPtrArray *heaps;
    GArray *first_sites; /* see SiteTable */
    MarkedBlockFunc *marked_freed;
    void *marked_data;
    PluginChangeFunc *plugin_changed;
    void *plugin_data;
    bool is_shutting_down; /* a pool that was meant to last as long as its process is ending */
};

static inline Site *site_of(const ProcessHeap *heap, const Block *block)
{
    return site_at(&heap->sites, (SiteId){ block->site });
}

/* The site with the same thread and stack whose amounts are never written. */
SiteId heap_uncounted_site(ProcessHeap *heap, SiteId site);

/* How many blocks and bytes a block stands for when allocations are sampled. */
Amount heap_estimate(const HeapAccounting *accounting, const Block *block);

static inline Amount amount_of(const HeapAccounting *accounting, const Block *block)
{
    if (G_UNLIKELY(accounting->options.heap_sample))
        return heap_estimate(accounting, block);
    return (Amount){ 1, (int64_t)block_size(block) };
}

static inline void move_levels(HeapAccounting *accounting, Site *site, int64_t change)
{
    if (G_UNLIKELY(!site->plugin_level))
        return;
    level_move(&accounting->all, &site->of_all, site->live.bytes, change);
    level_move(site->plugin_level, &site->of_plugin, site->live.bytes, change);
}

static inline int64_t footprint_of(Amount amount)
{
    enum { BLOCK_OVERHEAD = 16 };

    return amount.bytes + amount.objects * BLOCK_OVERHEAD;
}

static inline void grow_footprint(ProcessHeap *heap, Amount amount)
{
    heap->footprint += footprint_of(amount);
    heap->peak_footprint = MAX(heap->peak_footprint, heap->footprint);
}

static inline void add_to_host_stack(ProcessHeap *heap, const Site *site, Amount amount)
{
    HostStack *host = site->host;

    site->thread->latest_host_stack = site->stack;
    heap->host_allocations++;
    host->allocations++;
    host->live.objects += amount.objects;
    host->live.bytes += amount.bytes;
    if (host->live.bytes <= host->peak)
        return;
    host->peak = host->live.bytes;
    host->last_rise = heap->host_allocations;
    if (!host->rises++)
        host->first_rise = host->last_rise;
}

/* Subtracts a block that has left the table from its site's live amounts. */
static inline __attribute__((always_inline)) Amount
subtract_block(HeapAccounting *accounting, ProcessHeap *heap, const Block *block, bool temporary)
{
    Site *site = site_of(heap, block);
    const Amount amount = amount_of(accounting, block);

    move_levels(accounting, site, -amount.bytes);
    site->live.objects -= amount.objects;
    site->live.bytes -= amount.bytes;
    site->temporary += temporary;
    if (G_UNLIKELY(site->is_watched) && !accounting->is_shutting_down)
        accounting->plugin_changed(accounting->plugin_data, site->thread, site->stack,
                                   (Amount){ -amount.objects, -amount.bytes });
    if (G_UNLIKELY(site->host) && !accounting->is_shutting_down) {
        site->host->live.objects -= amount.objects;
        site->host->live.bytes -= amount.bytes;
    }
    if (G_UNLIKELY(block->mark))
        accounting->marked_freed(accounting->marked_data, heap->process, block);
    return amount;
}

/* Enters a block in the table, in place of any at its address, and adds it to its site's live
 * amounts. */
static inline __attribute__((always_inline)) Amount add_block(HeapAccounting *accounting,
                                                              ProcessHeap *heap, Block block)
{
    Block *entry = block_table_claim(&heap->blocks, block.address);
    Site *site = site_of(heap, &block);
    const Amount amount = amount_of(accounting, &block);

    if (G_UNLIKELY(entry->address))
        heap->footprint -= footprint_of(subtract_block(accounting, heap, entry, false));
    *entry = block;
    move_levels(accounting, site, amount.bytes);
    accounting->high = MAX(accounting->high, accounting->all.live);
    site->live.objects += amount.objects;
    site->live.bytes += amount.bytes;
    if (G_UNLIKELY(site->is_watched))
        accounting->plugin_changed(accounting->plugin_data, site->thread, site->stack, amount);
    else
        site->thread->host_allocations++;
    if (G_UNLIKELY(site->host))
        add_to_host_stack(heap, site, amount);
    return amount;
}

#endif
