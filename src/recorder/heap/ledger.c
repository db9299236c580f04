#include "recorder/heap/ledger.h"

#include <math.h>

struct ProcessHeap {
    Process *process;
    bool stopped;
    BlockTable blocks;
    SiteTable sites;
};

struct HeapLedger {
    Stacks *stacks;
    Journal *journal;
    HeapLedgerOptions options;
    Level all;
    int64_t high;
    GHashTable *plugin_levels; /* Module, or NULL for the host -> Level */
    GPtrArray *heaps;
    GArray *first_sites; /* see SiteTable */
    MarkedBlockFunc *marked_freed;
    void *marked_data;
};

static void free_heap(void *data)
{
    ProcessHeap *heap = data;

    block_table_clear(&heap->blocks);
    site_table_deinit(&heap->sites);
    g_free(heap);
}

HeapLedger *heap_ledger_new(Stacks *stacks, Journal *journal, const HeapLedgerOptions *options)
{
    HeapLedger *ledger = g_new(HeapLedger, 1);

    *ledger = (HeapLedger){ stacks,
                            journal,
                            *options,
                            .plugin_levels = g_hash_table_new_full(NULL, NULL, NULL, g_free),
                            .heaps = g_ptr_array_new_with_free_func(free_heap),
                            .first_sites = g_array_new(false, true, sizeof(SiteId)) };
    return ledger;
}

void heap_ledger_free(HeapLedger *ledger)
{
    g_ptr_array_unref(ledger->heaps);
    g_array_unref(ledger->first_sites);
    g_hash_table_unref(ledger->plugin_levels);
    g_free(ledger);
}

ProcessHeap *heap_ledger_heap(HeapLedger *ledger, Process *process)
{
    if (!process->heap) {
        process->heap = g_new0(ProcessHeap, 1);
        process->heap->process = process;
        site_table_init(&process->heap->sites, ledger->first_sites);
        g_ptr_array_add(ledger->heaps, process->heap);
    }
    return process->heap;
}

static Level *level_of(HeapLedger *ledger, Module *plugin)
{
    Level *level = g_hash_table_lookup(ledger->plugin_levels, plugin);

    if (!level) {
        level = g_new0(Level, 1);
        g_hash_table_insert(ledger->plugin_levels, plugin, level);
    }
    return level;
}

SiteId heap_ledger_site(HeapLedger *ledger, Thread *thread, StackId stack, bool cut)
{
    SiteTable *sites = &heap_ledger_heap(ledger, thread->process)->sites;
    bool is_new;
    const SiteId id = site_table_claim(sites, thread, stack, &is_new);

    if (is_new) {
        site_at(sites, id)->cut = cut;
        if (stacks_selected(ledger->stacks, stack))
            site_at(sites, id)->plugin_level =
                level_of(ledger, stacks_plugin(ledger->stacks, stack));
    }
    return id;
}

static inline Site *site_of(const ProcessHeap *heap, const Block *block)
{
    return site_at(&heap->sites, (SiteId){ block->site });
}

/* What a sampled block stands for: the inverse of its chance of being picked. Its address decides
 * the rounding, which is thus fair, and the same again when it is freed. */
static Amount estimate(const HeapLedger *ledger, const Block *block)
{
    const double size = (double)MAX(block_size(block), 1);
    const double weight = -1 / expm1(-size / (double)ledger->options.heap_sample);
    const double dither = ldexp((double)(block->address * UINT64_C(0x9e3779b97f4a7c15) >> 11), -53);

    return (Amount){ (int64_t)(weight + dither), (int64_t)(weight * size + dither) };
}

static inline Amount amount_of(const HeapLedger *ledger, const Block *block)
{
    if (G_UNLIKELY(ledger->options.heap_sample))
        return estimate(ledger, block);
    return (Amount){ 1, (int64_t)block_size(block) };
}

static inline void move_levels(HeapLedger *ledger, Site *site, int64_t change)
{
    if (G_UNLIKELY(!site->plugin_level))
        return;
    level_move(&ledger->all, &site->of_all, site->live.bytes, change);
    level_move(site->plugin_level, &site->of_plugin, site->live.bytes, change);
}

static inline void retire(HeapLedger *ledger, ProcessHeap *heap, const Block *block, bool temporary)
{
    Site *site = site_of(heap, block);
    const Amount amount = amount_of(ledger, block);

    move_levels(ledger, site, -amount.bytes);
    site->live.objects -= amount.objects;
    site->live.bytes -= amount.bytes;
    site->temporary += temporary;
    if (G_UNLIKELY(block->mark))
        ledger->marked_freed(ledger->marked_data, heap->process, block);
}

static inline __attribute__((always_inline)) Amount admit(HeapLedger *ledger, ProcessHeap *heap,
                                                          Block block)
{
    Block *entry = block_table_claim(&heap->blocks, block.address);
    Site *site = site_of(heap, &block);
    const Amount amount = amount_of(ledger, &block);

    if (G_UNLIKELY(entry->address))
        retire(ledger, heap, entry, false);
    *entry = block;
    move_levels(ledger, site, amount.bytes);
    ledger->high = MAX(ledger->high, ledger->all.live);
    site->live.objects += amount.objects;
    site->live.bytes += amount.bytes;
    return amount;
}

static inline void apply_allocation(HeapLedger *ledger, const HeapChange *change)
{
    const Block block = { change->address, change->size >> 32, 0, (uint32_t)change->size,
                          change->site.value };
    Site *site = site_of(change->heap, &block);

    change->history->allocated = change->address;
    if (G_UNLIKELY(!block.address || (!site->plugin_level && !ledger->options.track_unselected)))
        return;

    const Amount amount = admit(ledger, change->heap, block);
    site->allocated.objects += amount.objects;
    site->allocated.bytes += amount.bytes;
}

static inline void apply_free(HeapLedger *ledger, const HeapChange *change)
{
    HeapHistory *history = change->history;
    /* In a sample, the allocation before is not the one that the thread made before. */
    const bool temporary = (change->address == history->allocated) & !ledger->options.heap_sample;

    if (block_table_take(&change->heap->blocks, change->address, &history->freed))
        retire(ledger, change->heap, &history->freed, temporary);
    else
        history->freed.address = 0;
}

static void take_back_free(HeapLedger *ledger, const HeapChange *change)
{
    Block block = change->history->freed;

    change->history->freed.address = 0;
    if (!block.address || block.address != change->address ||
        !site_of(change->heap, &block)->thread)
        return;

    Site *site = site_of(change->heap, &block);
    block.mark = 0;
    admit(ledger, change->heap, block);
    site->temporary -= change->address == change->history->allocated && site->temporary;
}

/* Left to itself, GCC takes this for a function with no effect, and drops the call. */
static inline __attribute__((always_inline)) void prefetch(const HeapChange *changes, size_t count)
{
    for (const HeapChange *change = changes; change < changes + count; change++)
        __builtin_prefetch(block_table_guess(&change->heap->blocks, change->address));
    for (const HeapChange *change = changes; change < changes + count; change++) {
        const Block *block = block_table_guess(&change->heap->blocks, change->address);
        const uint32_t of_block = block ? block->site : 0;
        const SiteId id = { change->site.value ?: of_block };
        const Site *site = site_at(&change->heap->sites, id);

        __builtin_prefetch(site);
        __builtin_prefetch(&site->plugin_level);
    }
}

void heap_ledger_apply(HeapLedger *ledger, const HeapChange *changes, size_t count)
{
    if (count && block_table_is_large(&changes->heap->blocks))
        prefetch(changes, count);
    for (const HeapChange *change = changes; change < changes + count; change++) {
        if (change->type == EVENT_ALLOCATED)
            apply_allocation(ledger, change);
        else if (G_LIKELY(change->type == EVENT_FREED))
            apply_free(ledger, change);
        else
            take_back_free(ledger, change);
    }
}

void heap_ledger_stop_process(HeapLedger *ledger, Process *process)
{
    ProcessHeap *heap = g_steal_pointer(&process->heap);

    if (!heap)
        return;
    FOR_EACH_SITE(site, &heap->sites)
        move_levels(ledger, site, -site->live.bytes);
    heap->stopped = true;
    block_table_clear(&heap->blocks);
}

void heap_ledger_take_levels(HeapLedger *ledger, uint64_t *live, uint64_t *high)
{
    *live = (uint64_t)ledger->all.live;
    *high = (uint64_t)ledger->high;
    ledger->high = ledger->all.live;
}

static void write_site(HeapLedger *ledger, const ProcessHeap *heap, Site *site)
{
    const int64_t counted = heap->stopped ? 0 : site->live.bytes;
    const int64_t of_all = peak_share(&site->of_all, &ledger->all, counted);
    const int64_t of_plugin = peak_share(&site->of_plugin, site->plugin_level, counted);
    HeapRecord record = {
        .alloc_objects = (uint64_t)site->allocated.objects,
        .alloc_space = (uint64_t)site->allocated.bytes,
        .temp_objects = site->temporary,
        .inuse_objects = site->live.objects - site->written.live.objects,
        .inuse_space = site->live.bytes - site->written.live.bytes,
        .peak_space = of_all - site->written.of_all,
        .plugin_peak_space = of_plugin - site->written.of_plugin,
    };

    if (!record.alloc_objects && !record.inuse_objects && !record.inuse_space &&
        !record.peak_space && !record.plugin_peak_space)
        return;
    record.thread = journal_thread(ledger->journal, site->thread);
    record.stack = journal_stack(ledger->journal, site->stack);
    record.plugin = journal_module(ledger->journal, stacks_plugin(ledger->stacks, site->stack));
    journal_add(ledger->journal, &(Record){ RECORD_HEAP, .heap = record });
    if (site->cut && record.alloc_objects)
        journal_blind_spot(ledger->journal,
                           &(BlindSpotRecord){ "cut_heap_stacks",
                                               "allocations have stacks that stop short of their "
                                               "root, and stand under " MARKER_TRUNCATED
                                               ": too deep, or through code with no unwind tables",
                                               record.alloc_objects, FEATURE_HEAP });

    site->allocated = (Amount){ 0 };
    site->temporary = 0;
    site->written.live = site->live;
    site->written.of_all = of_all;
    site->written.of_plugin = of_plugin;
}

/* A site that has a share of a peak must stay, to give it up when a higher one comes. */
static bool is_finished(const ProcessHeap *heap, const Site *site)
{
    return site->thread->ended && (heap->stopped || !site->live.objects) && !site->written.of_all &&
           !site->written.of_plugin;
}

void heap_ledger_write(HeapLedger *ledger)
{
    for (guint h = ledger->heaps->len; h-- > 0;) {
        ProcessHeap *heap = ledger->heaps->pdata[h];

        FOR_EACH_SITE(site, &heap->sites) {
            if (site->plugin_level)
                write_site(ledger, heap, site);
            if (is_finished(heap, site))
                site_table_remove(&heap->sites, site);
        }
        if (heap->stopped && site_table_is_empty(&heap->sites))
            g_ptr_array_remove_index_fast(ledger->heaps, h);
    }
}

static void restart_level(void *plugin, void *level, void *data)
{
    (void)plugin, (void)data;
    ((Level *)level)->peak = ((Level *)level)->live;
}

void heap_ledger_restart(HeapLedger *ledger)
{
    restart_level(NULL, &ledger->all, NULL);
    g_hash_table_foreach(ledger->plugin_levels, restart_level, NULL);
    for (guint h = ledger->heaps->len; h-- > 0;) {
        const ProcessHeap *heap = ledger->heaps->pdata[h];

        FOR_EACH_SITE(site, &heap->sites) {
            site->of_all = site->of_plugin = (PeakShare){ .as_of = -1 };
            memset(&site->written, 0, sizeof site->written);
        }
        if (heap->stopped)
            g_ptr_array_remove_index_fast(ledger->heaps, h);
    }
}

BlockTable *process_heap_blocks(ProcessHeap *heap)
{
    return &heap->blocks;
}

StackId process_heap_stack(const ProcessHeap *heap, const Block *block)
{
    return site_of(heap, block)->stack;
}

Thread *process_heap_thread(const ProcessHeap *heap, const Block *block)
{
    return site_of(heap, block)->thread;
}

void heap_ledger_watch_marked(HeapLedger *ledger, MarkedBlockFunc *func, void *data)
{
    ledger->marked_freed = func;
    ledger->marked_data = data;
}
