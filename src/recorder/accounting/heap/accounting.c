#include "recorder/accounting/heap/accounting.h"

#include <math.h>

#include "recorder/accounting/heap/mappings.h"
#include "recorder/accounting/heap/pools.h"
#include "recorder/accounting/heap/process_heap.h"

static void free_heap(void *data)
{
    ProcessHeap *heap = data;

    heap_pools_clear(heap);
    heap_mappings_clear(heap);
    block_table_clear(&heap->blocks);
    site_table_deinit(&heap->sites);
    g_hash_table_unref(heap->host_stacks);
    g_free(heap);
}

HeapAccounting *heap_accounting_new(Stacks *stacks, Emitter *emitter,
                                    const HeapAccountingOptions *options)
{
    HeapAccounting *accounting = g_new(HeapAccounting, 1);

    *accounting =
        (HeapAccounting){ stacks,
                          emitter,
                          *options,
                          .plugin_levels = g_hash_table_new_full(NULL, NULL, NULL, g_free),
                          .heaps = g_ptr_array_new_with_free_func(free_heap),
                          .first_sites = g_array_new(false, true, sizeof(SiteId)) };
    return accounting;
}

void heap_accounting_free(HeapAccounting *accounting)
{
    g_ptr_array_unref(accounting->heaps);
    g_array_unref(accounting->first_sites);
    g_hash_table_unref(accounting->plugin_levels);
    g_free(accounting);
}

ProcessHeap *heap_accounting_heap(HeapAccounting *accounting, Process *process)
{
    if (!process->heap) {
        process->heap = g_new0(ProcessHeap, 1);
        process->heap->process = process;
        process->heap->host_stacks = g_hash_table_new_full(NULL, NULL, NULL, g_free);
        site_table_init(&process->heap->sites, accounting->first_sites);
        g_ptr_array_add(accounting->heaps, process->heap);
    }
    return process->heap;
}

static HeapLevel *level_of(HeapAccounting *accounting, Module *plugin)
{
    HeapLevel *level = g_hash_table_lookup(accounting->plugin_levels, plugin);

    if (!level) {
        level = g_new0(HeapLevel, 1);
        g_hash_table_insert(accounting->plugin_levels, plugin, level);
    }
    return level;
}

static HostStack *add_host_stack(ProcessHeap *heap, StackId stack)
{
    void *key = GUINT_TO_POINTER(stack.value);

    if (!g_hash_table_contains(heap->host_stacks, key))
        g_hash_table_insert(heap->host_stacks, key, g_new0(HostStack, 1));
    return g_hash_table_lookup(heap->host_stacks, key);
}

SiteId heap_accounting_site(HeapAccounting *accounting, Thread *thread, StackId stack, bool cut)
{
    SiteTable *sites = &heap_accounting_heap(accounting, thread->process)->sites;
    bool is_new;
    const SiteId id = site_table_claim(sites, (SiteKey){ thread, stack }, &is_new);

    if (is_new) {
        site_at(sites, id)->cut = cut;
        site_at(sites, id)->is_watched =
            accounting->plugin_changed && stacks_plugin(accounting->stacks, stack);
        if (accounting->plugin_changed && !site_at(sites, id)->is_watched)
            site_at(sites, id)->host = add_host_stack(thread->process->heap, stack);
        if (stacks_selected(accounting->stacks, stack))
            site_at(sites, id)->plugin_level =
                level_of(accounting, stacks_plugin(accounting->stacks, stack));
        /* Now, so that its names are looked up while the host runs, and not after its end. */
        if (site_at(sites, id)->plugin_level && accounting->emitter)
            emitter_stack(accounting->emitter, stack);
    }
    return id;
}

SiteId heap_uncounted_site(ProcessHeap *heap, SiteId id)
{
    const Site *site = site_at(&heap->sites, id);
    bool is_new;

    return site_table_claim(&heap->sites, (SiteKey){ site->thread, site->stack, true }, &is_new);
}

/* What a sampled block stands for: the inverse of its chance of being picked. Its address decides
 * the rounding, which is thus fair, and the same again when it is freed. */
Amount heap_estimate(const HeapAccounting *accounting, const Block *block)
{
    const double size = (double)MAX(block_size(block), 1);
    const double weight = -1 / expm1(-size / (double)accounting->options.heap_sample);
    const double dither = ldexp((double)(block->address * UINT64_C(0x9e3779b97f4a7c15) >> 11), -53);

    return (Amount){ (int64_t)(weight + dither), (int64_t)(weight * size + dither) };
}

/* Once a process uses pools, any malloc block may become the backing memory of other blocks. */
static __attribute__((noinline)) void apply_beside_pools(HeapAccounting *accounting,
                                                         const HeapChange *change, Block block)
{
    ProcessHeap *heap = change->heap;
    const bool for_pool = change->size & ALLOCATED_FOR_POOL;

    if (heap->pools)
        heap_pools_freeing(accounting, heap, block.address);
    if (for_pool)
        block.site = heap_uncounted_site(heap, change->site).value;

    const Amount amount = add_block(accounting, heap, block);
    grow_footprint(heap, amount);
    site_of(heap, &block)->allocated.objects += amount.objects;
    site_of(heap, &block)->allocated.bytes += amount.bytes;
    heap_pools_malloced(heap, &block, for_pool);
}

static inline void apply_allocation(HeapAccounting *accounting, const HeapChange *change)
{
    const Block block = { change->address, change->size >> 32, 0, (uint32_t)change->size,
                          change->site.value };
    Site *site = site_of(change->heap, &block);

    change->history->allocated = change->address;
    if (G_UNLIKELY(!block.address ||
                   (!site->plugin_level && !accounting->options.track_unselected)))
        return;
    if (G_UNLIKELY(change->heap->pools || change->size & ALLOCATED_FOR_POOL)) {
        apply_beside_pools(accounting, change, block);
        return;
    }

    const Amount amount = add_block(accounting, change->heap, block);
    grow_footprint(change->heap, amount);
    site->allocated.objects += amount.objects;
    site->allocated.bytes += amount.bytes;
}

static inline void apply_free(HeapAccounting *accounting, const HeapChange *change)
{
    HeapHistory *history = change->history;
    /* In a sample, the allocation before is not the one that the thread made before. */
    const bool temporary =
        (change->address == history->allocated) & !accounting->options.heap_sample;

    if (G_UNLIKELY(change->heap->pools))
        heap_pools_freeing(accounting, change->heap, change->address);
    if (block_table_take(&change->heap->blocks, change->address, &history->freed))
        change->heap->footprint -=
            footprint_of(subtract_block(accounting, change->heap, &history->freed, temporary));
    else
        history->freed.address = 0;
}

static void take_back_free(HeapAccounting *accounting, const HeapChange *change)
{
    Block block = change->history->freed;

    change->history->freed.address = 0;
    if (!block.address || block.address != change->address ||
        !site_of(change->heap, &block)->thread)
        return;

    Site *site = site_of(change->heap, &block);
    block.mark = 0;
    if (change->heap->pools)
        heap_pools_freeing(accounting, change->heap, block.address);
    grow_footprint(change->heap, add_block(accounting, change->heap, block));
    if (change->heap->pools)
        heap_pools_malloced(change->heap, &block, site->uncounted);
    site->temporary -= change->address == change->history->allocated && site->temporary;
}

/* Left to itself, GCC takes this for a function with no effect, and drops the call. */
static inline __attribute__((always_inline)) void prefetch(const HeapChange *changes, size_t count)
{
    const Block *guesses[HEAP_BATCH];

    for (size_t i = 0; i < count; i++) {
        guesses[i] = block_table_guess(&changes[i].heap->blocks, changes[i].address);
        __builtin_prefetch(guesses[i]);
    }
    for (const HeapChange *change = changes; change < changes + count; change++) {
        const Block *block = guesses[change - changes];
        const uint32_t of_block = block ? block->site : 0;
        const SiteId id = { change->site.value ?: of_block };
        const Site *site = site_at(&change->heap->sites, id);

        __builtin_prefetch(site);
        __builtin_prefetch(&site->plugin_level);
    }
}

void heap_accounting_apply(HeapAccounting *accounting, const HeapChange *changes, size_t count)
{
    if (count && block_table_is_large(&changes->heap->blocks))
        prefetch(changes, count);
    for (const HeapChange *change = changes; change < changes + count; change++) {
        if (change->type == EVENT_ALLOCATED)
            apply_allocation(accounting, change);
        else if (G_LIKELY(change->type == EVENT_FREED))
            apply_free(accounting, change);
        else
            take_back_free(accounting, change);
    }
}

void heap_accounting_stop_process(HeapAccounting *accounting, Process *process)
{
    ProcessHeap *heap = g_steal_pointer(&process->heap);

    if (!heap)
        return;
    FOR_EACH_SITE(site, &heap->sites)
        move_levels(accounting, site, -site->live.bytes);
    heap->stopped = true;
    heap_pools_clear(heap);
    heap_mappings_clear(heap);
    block_table_clear(&heap->blocks);
}

void heap_accounting_take_levels(HeapAccounting *accounting, uint64_t *live, uint64_t *high)
{
    *live = (uint64_t)accounting->all.live;
    *high = (uint64_t)accounting->high;
    accounting->high = accounting->all.live;
}

static void write_site(HeapAccounting *accounting, const ProcessHeap *heap, Site *site)
{
    const int64_t counted = heap->stopped ? 0 : site->live.bytes;
    const int64_t of_all = peak_share(&site->of_all, &accounting->all, counted);
    const int64_t of_plugin = peak_share(&site->of_plugin, site->plugin_level, counted);
    HeapRecord record = {
        .alloc_objects = (uint64_t)site->allocated.objects,
        .alloc_space = (uint64_t)site->allocated.bytes,
        .temp_objects = site->temporary,
        .inuse_objects = site->live.objects - site->written.live.objects,
        .inuse_space = site->live.bytes - site->written.live.bytes,
        .peak_space = of_all - site->written.of_all,
        .mapped_space = site->mapped - site->written.mapped,
        .plugin_peak_space = of_plugin - site->written.of_plugin,
    };

    if (!record.alloc_objects && !record.alloc_space && !record.inuse_objects &&
        !record.inuse_space && !record.peak_space && !record.plugin_peak_space &&
        !record.mapped_space)
        return;
    record.thread = emitter_thread(accounting->emitter, site->thread);
    record.stack = emitter_stack(accounting->emitter, site->stack);
    record.plugin =
        emitter_module(accounting->emitter, stacks_plugin(accounting->stacks, site->stack));
    emitter_add(accounting->emitter, &(Record){ RECORD_HEAP, .heap = record });
    if (site->cut && site->allocated.objects > 0)
        emitter_add_blind_spot(accounting->emitter,
                               &(BlindSpot){ BLIND_CUT_HEAP_STACKS, record.alloc_objects });

    site->written.allocated.objects += site->allocated.objects;
    site->written.allocated.bytes += site->allocated.bytes;
    site->allocated = (Amount){ 0 };
    site->temporary = 0;
    site->written.live = site->live;
    site->written.mapped = site->mapped;
    site->written.of_all = of_all;
    site->written.of_plugin = of_plugin;
}

/* A site that has a share of a peak must stay, to give it up when a higher one comes. */
static bool is_finished(const ProcessHeap *heap, const Site *site)
{
    return site->thread->ended && (heap->stopped || (!site->live.objects && !site->mappings)) &&
           !site->written.of_all && !site->written.of_plugin;
}

void heap_accounting_write(HeapAccounting *accounting)
{
    for (guint h = accounting->heaps->len; h-- > 0;) {
        ProcessHeap *heap = accounting->heaps->pdata[h];

        FOR_EACH_SITE(site, &heap->sites) {
            if (site->plugin_level)
                write_site(accounting, heap, site);
            if (is_finished(heap, site))
                site_table_remove(&heap->sites, site);
        }
        if (heap->stopped && site_table_is_empty(&heap->sites))
            g_ptr_array_remove_index_fast(accounting->heaps, h);
    }
}

static void restart_level(void *plugin, void *level, void *data)
{
    (void)plugin, (void)data;
    ((HeapLevel *)level)->peak = ((HeapLevel *)level)->live;
}

void heap_accounting_restart(HeapAccounting *accounting)
{
    restart_level(NULL, &accounting->all, NULL);
    g_hash_table_foreach(accounting->plugin_levels, restart_level, NULL);
    for (guint h = accounting->heaps->len; h-- > 0;) {
        const ProcessHeap *heap = accounting->heaps->pdata[h];

        FOR_EACH_SITE(site, &heap->sites) {
            site->of_all = site->of_plugin = (PeakShare){ .as_of = -1 };
            memset(&site->written, 0, sizeof site->written);
        }
        if (heap->stopped)
            g_ptr_array_remove_index_fast(accounting->heaps, h);
    }
}

uint64_t process_heap_peak_footprint(const ProcessHeap *heap)
{
    return (uint64_t)heap->peak_footprint;
}

StackId process_heap_site_stack(const ProcessHeap *heap, SiteId site)
{
    return site_at(&heap->sites, site)->stack;
}

const SiteTable *process_heap_sites(const ProcessHeap *heap)
{
    return &heap->sites;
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

void heap_accounting_watch_marked(HeapAccounting *accounting, MarkedBlockFunc *func, void *data)
{
    accounting->marked_freed = func;
    accounting->marked_data = data;
}

void heap_accounting_watch_plugins(HeapAccounting *accounting, PluginChangeFunc *func, void *data)
{
    accounting->plugin_changed = func;
    accounting->plugin_data = data;
}

const HostStack *process_heap_host_stack(const ProcessHeap *heap, StackId stack)
{
    return heap ? g_hash_table_lookup(heap->host_stacks, GUINT_TO_POINTER(stack.value)) : NULL;
}

void process_heap_foreach_host_stack(const ProcessHeap *heap, HostStackFunc *func, void *data)
{
    GHashTableIter all;
    void *stack, *host;

    g_hash_table_iter_init(&all, heap->host_stacks);
    while (g_hash_table_iter_next(&all, &stack, &host))
        func(data, (StackId){ GPOINTER_TO_UINT(stack) }, host, heap->host_allocations);
}
