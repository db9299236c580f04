#include "recorder/features/unload/leaks/leftovers.h"

#include <string.h>

#include "recorder/accounting/heap/mappings.h"
#include "recorder/accounting/heap/pools.h"
#include "recorder/features/unload/leaks/exemptions.h"
#include "recorder/features/unload/leaks/growth.h"
#include "recorder/features/unload/origin.h"
#include "recorder/features/unload/threads/windows_threads.h"

typedef struct {
    uint64_t size;
    uint32_t load;
    unsigned length; /* of the run of growing blocks that it ends */
} FreedPredecessor;

static void free_leftover(void *data)
{
    thread_unref(((Leftover *)data)->thread);
    g_free(data);
}

static Leftover *copy_leftover(const Leftover *leftover)
{
    thread_ref(leftover->thread);
    return g_memdup2(leftover, sizeof *leftover);
}

static int by_address(const void *a, const void *b, void *data)
{
    (void)data;
    return (a > b) - (a < b);
}

static void start_check(ProcessCheck *check)
{
    check->leftovers = check_new_state(check, sizeof(Leftovers));
    *check->leftovers =
        (Leftovers){ check_new_table(check, free_leftover),
                     check_own(check, g_tree_new_full(by_address, NULL, NULL, free_leftover),
                               (GDestroyNotify)g_tree_unref),
                     check_new_array(check, sizeof(int64_t)),
                     check_new_table(check, NULL),
                     check_new_table(check, NULL),
                     check_new_table(check, g_free) };
}

static void add_mapping(GTree *mappings, Leftover mapping, uint64_t start, uint64_t end)
{
    mapping.start = start;
    mapping.size = end - start;
    if (start < end)
        g_tree_insert(mappings, (void *)start, copy_leftover(&mapping));
}

static Leftover *last_mapping_below(GTree *mappings, uint64_t end)
{
    GTreeNode *above = g_tree_lower_bound(mappings, (void *)end);
    GTreeNode *node = above ? g_tree_node_previous(above) : g_tree_node_last(mappings);

    return node ? g_tree_node_value(node) : NULL;
}

static void remove_range(ProcessCheck *check, uint64_t start, uint64_t size)
{
    GTree *mappings = check->leftovers->mappings;
    const uint64_t end = page_ceil(start + size);

    for (Leftover *old; start < end && (old = last_mapping_below(mappings, end)) &&
                        old->start + old->size > start;) {
        const uint64_t old_end = old->start + old->size;

        growth_released(check, GROWTH_MAPPINGS, old->stack,
                        (Amount){ 1 - (old->start < start) - (end < old_end),
                                  (int64_t)(MIN(end, old_end) - MAX(start, old->start)) });
        g_tree_steal(mappings, (void *)old->start);
        add_mapping(mappings, *old, old->start, start);
        add_mapping(mappings, *old, end, old_end);
        free_leftover(old);
    }
}

static void note_mapped(ProcessCheck *check, Thread *thread, const AgentNote *note)
{
    const uint64_t start = note->payload.range.start, size = note->payload.range.size;

    remove_range(check, start, size);
    /* An allocator's own memory is judged by the blocks in it. */
    if (!stacks_plugin(check->context->stacks, note->stack) ||
        note->payload.mapping.flags & (MAPPING_FOR_POOL | MAPPING_FOR_HEAP))
        return;
    add_mapping(check->leftovers->mappings,
                (Leftover){ .thread = thread, .stack = note->stack, .is_mapping = true }, start,
                start + size);
    growth_acquired(check, GROWTH_MAPPINGS, thread, note->stack, size);
}

static void note_unmapped(ProcessCheck *check, Thread *thread G_GNUC_UNUSED, const AgentNote *note)
{
    const uint64_t start = note->payload.range.start;
    const Leftover *whole = g_tree_lookup(check->leftovers->mappings, (void *)start);

    if (note->kind != NOTE_DETACHED)
        remove_range(check, start, note->payload.range.size);
    else if (whole)
        remove_range(check, start, whole->size);
}

static unsigned count_predecessors(const Leftovers *leftovers, const Leftover *block)
{
    const FreedPredecessor *last =
        g_hash_table_lookup(leftovers->predecessors, GUINT_TO_POINTER(block->stack.value));

    return last && last->load < block->blame.load && last->size < block->size ? last->length : 0;
}

bool leftovers_has_grown(const Leftovers *leftovers, const Leftover *block)
{
    return count_predecessors(leftovers, block) >= 2;
}

static int64_t *site_count(const Leftovers *leftovers, uint32_t site)
{
    if (site >= leftovers->site_counts->len)
        g_array_set_size(leftovers->site_counts, site + 1);
    return &g_array_index(leftovers->site_counts, int64_t, site);
}

static void note_freed(ProcessCheck *check, const Block *freed)
{
    const uint64_t address = freed->address;
    Leftovers *leftovers = check->leftovers;
    const Leftover *block = g_hash_table_lookup(leftovers->blocks, (void *)address);

    if (!block)
        return;

    const FreedPredecessor last = { block->size, block->blame.load,
                                    count_predecessors(leftovers, block) + 1 };
    g_hash_table_insert(leftovers->predecessors, GUINT_TO_POINTER(block->stack.value),
                        g_memdup2(&last, sizeof last));
    g_hash_table_remove(leftovers->blocks, (void *)address);
    --*site_count(leftovers, freed->site);
}

typedef struct {
    ProcessCheck *check;
    const Load *load;
} HolderSearch;

static void note_holder(void *data, uint64_t address, uint64_t value)
{
    const HolderSearch *search = data;
    ProcessCheck *check = search->check;
    const Module *module = search->load->module;

    /* Nearly all point into the library itself. */
    if (value >= search->load->start && value < search->load->end)
        return;
    if ((!check_block_at(check, value) &&
         !g_tree_lookup(check->leftovers->mappings, (void *)value)) ||
        g_hash_table_contains(check->leftovers->last_holders, (void *)value))
        return;

    const char *name = check_name_in(check, search->load, address);
    if (!check_has_symbol(module, address - search->load->bias))
        name = check_text(check, "at %s", name);
    else if (module->plugin == module)
        name = check_text(check, "`%s`", name);
    else
        name = check_text(check, "`%s` in %s", name, basename(module->path));
    g_hash_table_insert(check->leftovers->last_holders, (void *)value, (char *)name);
}

static void search_statics(MemoryReader *memory, ProcessCheck *check, const Load *load,
                           void (*found)(void *search, uint64_t address, uint64_t value))
{
    const ImageFacts *facts = image_facts(load->module->image);
    const WordSink sink = { PAGE_BYTES, UINT64_C(1) << 48, found, &(HolderSearch){ check, load } };

    for (const ImageSegment *segment = facts->segments;
         segment < facts->segments + facts->segment_count; segment++)
        if (segment->writable)
            memory_search(memory, load->bias + segment->address,
                          load->bias + segment->address + segment->size, &sink);
}

/* Wine's DLLs seldom free their caches as they unload, though a plugin's call has filled those. */
static void note_systems_block(void *data, uint64_t address G_GNUC_UNUSED, uint64_t value)
{
    const ProcessCheck *check = ((const HolderSearch *)data)->check;
    const Block *block = check_block_at(check, value);
    Leftover *leftover = g_hash_table_lookup(check->leftovers->blocks, (void *)value);

    if (!block || !origin_is_system(check->context->stacks,
                                    process_heap_stack(check->process->heap, block), 0))
        return;
    g_hash_table_add(check->leftovers->systems_own, (void *)value);
    if (leftover)
        leftover->is_systems = true;
}

static void keep_leftover(ProcessCheck *check, Block *block, const Leftover *leftover)
{
    block->mark = true;
    ++*site_count(check->leftovers, block->site);
    g_hash_table_insert(check->leftovers->blocks, (void *)leftover->start, copy_leftover(leftover));
}

static void leave_variables(ProcessCheck *check, Block *block)
{
    const ProcessHeap *heap = check->process->heap;

    if (!block->mark)
        keep_leftover(check, block,
                      &(Leftover){ block->address, block_size(block),
                                   process_heap_thread(heap, block),
                                   process_heap_stack(heap, block), .state = LEFTOVER_INERT });
}

/* Before an unload: notes what the statics of the library, and of its dependencies, point to. */
static uint64_t note_holders(ProcessCheck *check, const AgentRequest *request)
{
    const Process *process = check->process;
    const Load *closing = address_space_load_at(process->space, request->values[0]);

    if (!closing || !process->heap)
        return 0;

    g_autoptr(MemoryReader) memory = memory_new(
        &(MemorySource){ process->pid, process->pid, address_space_memory(process->space),
                         check_word_size(check), NULL, check->context->shared });

    if (module_is_pe(closing->module))
        windows_threads_foreach_variables(check, memory, closing, leave_variables);
    if (module_has(closing->module, TRAIT_SYSTEM_DLL))
        search_statics(memory, check, closing, note_systems_block);
    for (guint i = 0; closing->module->selected && i < check->instances->len; i++) {
        const Load *load = &((const LoadInstance *)check->instances->pdata[i])->load;

        if (!image_facts(load->module->image)->nodelete &&
            load->module->plugin == closing->module->plugin)
            search_statics(memory, check, load, note_holder);
    }
    return 0;
}

static void mark_as_left(const Unload *unload, Leftover *leftover)
{
    Leftovers *leftovers = unload->check->leftovers;

    leftover->blame = origin_blame(unload, leftover->stack);
    leftover->unload = unload->check->unloads;
    leftover->head = leftover->stack;
    leftover->holder = g_hash_table_lookup(leftovers->last_holders, (void *)leftover->start);
    leftover->is_systems = g_hash_table_contains(leftovers->systems_own, (void *)leftover->start);
}

static bool may_be_plugins(const ProcessCheck *check, const Site *site)
{
    return site->cut || stacks_plugin(check->context->stacks, site->stack);
}

static void claim_block(const Unload *unload, Block *block)
{
    const ProcessHeap *heap = unload->check->process->heap;

    /* A block that its pool will free is no leak. */
    if (heap_pools_will_free(heap, block->address))
        return;

    const StackId stack = process_heap_stack(heap, block);
    const bool is_inherited =
        site_at(process_heap_sites(heap), (SiteId){ block->site })->is_inherited;
    const Origin origin = origin_of(unload, stack);
    /* What the parent had is its own to answer for, unless the child unloads the plugin. */
    if (origin == ORIGIN_ELSEWHERE ||
        (is_inherited && (unload->at_exit || origin == ORIGIN_UNKNOWN)))
        return;

    Leftover leftover = { block->address,
                          block_size(block),
                          process_heap_thread(heap, block),
                          stack,
                          .is_inherited = is_inherited,
                          .state =
                              origin == ORIGIN_THREAD_DATA ? LEFTOVER_INERT : LEFTOVER_UNSCANNED };
    mark_as_left(unload, &leftover);
    leftover.is_immortal = unload->at_exit && unload->check->has_exited &&
                           exemptions_is_immortal(unload->check, &leftover);
    keep_leftover(unload->check, block, &leftover);
}

/* Returns whether a later unload must look at it again. */
static bool consider_block(Block *block, void *data)
{
    const Unload *unload = data;
    const SiteTable *sites = process_heap_sites(unload->check->process->heap);

    if (block->mark || !may_be_plugins(unload->check, site_at(sites, (SiteId){ block->site })))
        return false;
    claim_block(unload, block);
    return !block->mark;
}

/* A mapping with a pool's blocks in it is judged by those. So is any of a malloc that stays. */
static bool is_arena(const Unload *unload, const ProcessHeap *heap, const Leftover *mapping)
{
    const HeapMapping *known = heap_mappings_find(heap, mapping->start);

    return heap_pools_use_mapping(heap, mapping->start, mapping->start + mapping->size) ||
           (known && known->is_allocators &&
            (unload->at_exit || origin_of(unload, mapping->stack) != ORIGIN_OWN));
}

/* What a library that stays has mapped may be its arena, and so it goes on holding blocks. */
static gboolean claim_mapping(void *start, void *value, void *data)
{
    const Unload *unload = data;
    Leftover *mapping = value;
    const Origin origin =
        mapping->blame.plugin ? ORIGIN_ELSEWHERE : origin_of(unload, mapping->stack);
    const ProcessHeap *heap = unload->check->process->heap;

    (void)start;
    if (heap && origin != ORIGIN_ELSEWHERE && is_arena(unload, heap, mapping)) {
        growth_discount_mapping(unload->check, mapping->stack, mapping->size);
        return false;
    }
    if (origin == ORIGIN_OWN ||
        (origin == ORIGIN_ON_BEHALF && !unload->at_exit &&
         !origin_is_system(unload->check->context->stacks, mapping->stack, TRAIT_ACTS_FOR_CALLER)))
        mark_as_left(unload, mapping);
    if (origin == ORIGIN_OWN)
        mapping->state = LEFTOVER_UNSCANNED;
    return false;
}

/* The totals of the sites tell, so a clean unload need not look at any block. */
static bool leaves_blocks(const Unload *unload, const SiteTable *sites)
{
    const ProcessCheck *check = unload->check;

    FOR_EACH_SITE(site, sites) {
        const uint32_t id = (uint32_t)(site - site_at(sites, (SiteId){ 0 }));

        if (may_be_plugins(check, site) && site->live.objects > *site_count(check->leftovers, id) &&
            origin_of(unload, site->stack) != ORIGIN_ELSEWHERE)
            return true;
    }
    return false;
}

static void claim(const Unload *unload)
{
    Leftovers *leftovers = unload->check->leftovers;
    ProcessHeap *heap = unload->check->process->heap;

    if (heap && leaves_blocks(unload, process_heap_sites(heap)))
        block_table_sift(process_heap_blocks(heap), consider_block, (void *)unload);
    g_tree_foreach(leftovers->mappings, claim_mapping, (void *)unload);
    leftovers->has_new_unload = true;
    leftovers->latest_load = ((const LoadInstance *)unload->instances->pdata[0])->number;
}

/* What a forked child makes with its parent's plugins before it runs another program is no leak. */
static bool has_own_plugins(const ProcessCheck *check)
{
    for (guint i = 0; i < check->instances->len; i++)
        if (!((const LoadInstance *)check->instances->pdata[i])->inherited)
            return true;
    return false;
}

/* Without an exit, the blocks cannot be scanned any more, only counted. */
static void on_stopping(ProcessCheck *check, Ending ending G_GNUC_UNUSED)
{
    g_autoptr(GHashTable) origins = g_hash_table_new(NULL, NULL);

    if (!check->has_exited && has_own_plugins(check))
        claim(&(Unload){ check, check->instances, true, clock_now(), origins });
}

void leftovers_foreach(const Leftovers *leftovers, void (*func)(Leftover *, void *), void *data)
{
    Leftover *block;

    FOR_EACH_VALUE(block, leftovers->blocks)
        func(block, data);
    for (GTreeNode *node = g_tree_node_first(leftovers->mappings); node;
         node = g_tree_node_next(node))
        func(g_tree_node_value(node), data);
}

const CheckHandlers leftovers_check = {
    .start = start_check,
    .note[NOTE_MAPPED] = note_mapped,
    .note[NOTE_UNMAPPED] = note_unmapped,
    .note[NOTE_DETACHED] = note_unmapped,
    .request[REQUEST_CLOSING] = note_holders,
    .marked_block_freed = note_freed,
    .claim = claim,
    .stopping = on_stopping,
};
