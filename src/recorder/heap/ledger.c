#include "recorder/heap/ledger.h"

#include <math.h>

/* Live bytes of everything, of one plugin, or of the host. */
typedef struct {
    int64_t live, peak;
} Level;

/* A site's share of a level's peak. It is brought up to date only when the site changes, which
 * makes a new peak cost nothing: a site that has not changed since the peak still has its share
 * live. */
typedef struct {
    int64_t bytes;
    int64_t as_of; /* the level's peak when `bytes` was taken */
} PeakShare;

typedef struct {
    int64_t objects, bytes;
} Amount;

struct Site {
    Amount live;
    Amount allocated; /* since it was last written, like `temporary` */
    uint64_t temporary;
    PeakShare of_all, of_plugin;
    Level *plugin_level; /* NULL if --plugin leaves it out */
    ProcessHeap *heap;
    uint32_t index;
    StackId stack;
    Thread *thread;
    struct {
        Amount live;
        int64_t of_all, of_plugin;
    } written;
    bool cut;
};

struct ProcessHeap {
    Process *process;
    bool stopped;
    BlockTable blocks;
    GHashTable *site_set;
    GPtrArray *sites; /* by index; NULL where one was dropped */
    GArray *free_indexes;
};

struct HeapLedger {
    Stacks *stacks;
    Journal *journal;
    HeapLedgerOptions options;
    Level all;
    int64_t high;
    GHashTable *plugin_levels; /* Module, or NULL for the host -> Level */
    GPtrArray *heaps;
    MarkedBlockFunc *marked_freed;
    void *marked_data;
};

static guint hash_site(const void *site)
{
    return ((const Site *)site)->stack.value +
           0x9e3779b1u * (guint)((const Site *)site)->thread->tid;
}

static gboolean same_site(const void *a, const void *b)
{
    const Site *one = a, *other = b;

    return one->stack.value == other->stack.value && one->thread == other->thread;
}

static void free_site(void *site)
{
    thread_unref(((Site *)site)->thread);
    g_free(site);
}

static void free_heap(void *data)
{
    ProcessHeap *heap = data;

    block_table_clear(&heap->blocks);
    g_hash_table_unref(heap->site_set);
    g_ptr_array_unref(heap->sites);
    g_array_unref(heap->free_indexes);
    g_free(heap);
}

HeapLedger *heap_ledger_new(Stacks *stacks, Journal *journal, const HeapLedgerOptions *options)
{
    HeapLedger *ledger = g_new(HeapLedger, 1);

    *ledger = (HeapLedger){ stacks, journal, *options,
                            .plugin_levels = g_hash_table_new_full(NULL, NULL, NULL, g_free),
                            .heaps = g_ptr_array_new_with_free_func(free_heap) };
    return ledger;
}

void heap_ledger_free(HeapLedger *ledger)
{
    g_ptr_array_unref(ledger->heaps);
    g_hash_table_unref(ledger->plugin_levels);
    g_free(ledger);
}

static ProcessHeap *heap_of(HeapLedger *ledger, Process *process)
{
    if (!process->heap) {
        process->heap = g_new(ProcessHeap, 1);
        *process->heap = (ProcessHeap){
            .process = process,
            .site_set = g_hash_table_new_full(hash_site, same_site, free_site, NULL),
            .sites = g_ptr_array_new(),
            .free_indexes = g_array_new(false, false, sizeof(uint32_t)),
        };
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

Site *heap_ledger_site(HeapLedger *ledger, Thread *thread, StackId stack, bool cut)
{
    ProcessHeap *heap = heap_of(ledger, thread->process);
    Site key = { .heap = heap, .stack = stack, .thread = thread, .cut = cut };
    Site *site = g_hash_table_lookup(heap->site_set, &key);

    if (site)
        return site;
    site = g_memdup2(&key, sizeof key);
    thread_ref(thread);
    if (stacks_selected(ledger->stacks, stack))
        site->plugin_level = level_of(ledger, stacks_plugin(ledger->stacks, stack));

    if (heap->free_indexes->len) {
        site->index = g_array_index(heap->free_indexes, uint32_t, heap->free_indexes->len - 1);
        g_array_set_size(heap->free_indexes, heap->free_indexes->len - 1);
        heap->sites->pdata[site->index] = site;
    } else {
        site->index = heap->sites->len;
        g_ptr_array_add(heap->sites, site);
    }
    g_hash_table_add(heap->site_set, site);
    return site;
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

static inline int64_t share_now(const PeakShare *share, const Level *level, int64_t live)
{
    return share->as_of == level->peak ? share->bytes : live;
}

static inline void move_level(Level *level, PeakShare *share, int64_t live, int64_t change)
{
    *share = (PeakShare){ share_now(share, level, live), level->peak };
    level->live += change;
    level->peak = MAX(level->peak, level->live);
}

static inline void move_levels(HeapLedger *ledger, Site *site, int64_t change)
{
    if (G_UNLIKELY(!site->plugin_level))
        return;
    move_level(&ledger->all, &site->of_all, site->live.bytes, change);
    move_level(site->plugin_level, &site->of_plugin, site->live.bytes, change);
    ledger->high = MAX(ledger->high, ledger->all.live);
}

static inline void change_live(HeapLedger *ledger, Site *site, Amount amount, int sign)
{
    move_levels(ledger, site, sign * amount.bytes);
    site->live.objects += sign * amount.objects;
    site->live.bytes += sign * amount.bytes;
}

static inline void retire(HeapLedger *ledger, ProcessHeap *heap, const Block *block, bool temporary)
{
    Site *site = heap->sites->pdata[block->site];
    const Amount amount = amount_of(ledger, block);

    change_live(ledger, site, amount, -1);
    site->temporary += temporary ? (uint64_t)amount.objects : 0;
    if (G_UNLIKELY(block->mark))
        ledger->marked_freed(ledger->marked_data, heap->process, block);
}

static inline __attribute__((always_inline)) Amount admit(HeapLedger *ledger, Site *site,
                                                          Block block)
{
    Block *entry = block_table_claim(&site->heap->blocks, block.address);
    const Amount amount = amount_of(ledger, &block);

    if (G_UNLIKELY(entry->address))
        retire(ledger, site->heap, entry, false);
    *entry = block;
    change_live(ledger, site, amount, 1);
    return amount;
}

void heap_ledger_allocated(HeapLedger *ledger, Site *site, uint64_t address, uint64_t size,
                           HeapHistory *history)
{
    const Block block = { address, size >> 32, 0, (uint32_t)size, site->index };

    history->allocated = address;
    if (G_UNLIKELY(!block.address || (!site->plugin_level && !ledger->options.track_unselected)))
        return;

    const Amount amount = admit(ledger, site, block);
    site->allocated.objects += amount.objects;
    site->allocated.bytes += amount.bytes;
}

void heap_ledger_freed(HeapLedger *ledger, ProcessHeap *heap, uint64_t address,
                       HeapHistory *history)
{
    /* In a sample, the allocation before is not the one that the thread made before. */
    const bool temporary = address == history->allocated && !ledger->options.heap_sample;

    if (heap && block_table_take(&heap->blocks, address, &history->freed))
        retire(ledger, heap, &history->freed, temporary);
    else
        history->freed.address = 0;
}

void heap_ledger_not_freed(HeapLedger *ledger, ProcessHeap *heap, uint64_t address,
                           HeapHistory *history)
{
    Block block = history->freed;
    Site *site =
        heap && address && block.address == address ? heap->sites->pdata[block.site] : NULL;

    history->freed.address = 0;
    if (!site)
        return;
    block.mark = 0;
    admit(ledger, site, block);
    site->temporary -= address == history->allocated && site->temporary;
}

void heap_ledger_stop_process(HeapLedger *ledger, Process *process)
{
    ProcessHeap *heap = g_steal_pointer(&process->heap);

    if (!heap)
        return;
    for (guint i = 0; i < heap->sites->len; i++) {
        Site *site = heap->sites->pdata[i];

        if (site)
            move_levels(ledger, site, -site->live.bytes);
    }
    heap->stopped = true;
    block_table_clear(&heap->blocks);
}

void heap_ledger_take_levels(HeapLedger *ledger, uint64_t *live, uint64_t *high)
{
    *live = (uint64_t)ledger->all.live;
    *high = (uint64_t)ledger->high;
    ledger->high = ledger->all.live;
}

static void write_site(HeapLedger *ledger, Site *site)
{
    const int64_t counted = site->heap->stopped ? 0 : site->live.bytes;
    const int64_t of_all = share_now(&site->of_all, &ledger->all, counted);
    const int64_t of_plugin = share_now(&site->of_plugin, site->plugin_level, counted);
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
static bool is_finished(const Site *site)
{
    return site->thread->ended && (site->heap->stopped || !site->live.objects) &&
           !site->written.of_all && !site->written.of_plugin;
}

void heap_ledger_write(HeapLedger *ledger)
{
    for (guint h = ledger->heaps->len; h-- > 0;) {
        ProcessHeap *heap = ledger->heaps->pdata[h];

        for (uint32_t i = 0; i < heap->sites->len; i++) {
            Site *site = heap->sites->pdata[i];

            if (site && site->plugin_level)
                write_site(ledger, site);
            if (site && is_finished(site)) {
                heap->sites->pdata[i] = NULL;
                g_array_append_val(heap->free_indexes, i);
                g_hash_table_remove(heap->site_set, site);
            }
        }
        if (heap->stopped && !g_hash_table_size(heap->site_set))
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

        for (guint i = 0; i < heap->sites->len; i++) {
            Site *site = heap->sites->pdata[i];

            if (site) {
                site->of_all = site->of_plugin = (PeakShare){ .as_of = -1 };
                memset(&site->written, 0, sizeof site->written);
            }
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
    return ((const Site *)heap->sites->pdata[block->site])->stack;
}

Thread *process_heap_thread(const ProcessHeap *heap, const Block *block)
{
    return ((const Site *)heap->sites->pdata[block->site])->thread;
}

void heap_ledger_watch_marked(HeapLedger *ledger, MarkedBlockFunc *func, void *data)
{
    ledger->marked_freed = func;
    ledger->marked_data = data;
}
