#include "recorder/features/unload/leaks/roots.h"

#include "arch/native.h"
#include "recorder/accounting/heap/mappings.h"
#include "recorder/accounting/heap/pools.h"
#include "recorder/features/unload/origin.h"
#include "recorder/features/unload/threads/fiber_stacks.h"
#include "recorder/features/unload/threads/thread_keys.h"
#include "recorder/features/unload/threads/thread_stacks.h"
#include "recorder/hosts/conventions.h"
#include "recorder/os/smaps.h"
#include "recorder/scan/foreign_heap.h"
#include "recorder/scan/glibc_heap.h"

struct Roots {
    ProcessCheck *check;
    RootSource source;
    unsigned word_size;
    GArray *stacks;          /* ThreadStack, by address */
    GHashTable *quarantined; /* addresses */
    HeapVisitor visitor;
    ForeignHeap *foreign; /* or NULL */
    Graph *graph;
    bool (*is_mapping)(const GraphNode *node);
    GHashTable *dead_key_values; /* addresses */
    GHashTable *holder_blocks;   /* the address of a pointer -> the block that it lies in */
    GArray *fibers;              /* FiberStack, of those that point to a node */

    /* Where the search is. */
    const Mapping *mapping;
    uint64_t block, block_end; /* 0 outside an arena */
    uint64_t next_page;        /* of the mapping; the first in which no block has been looked for */
    FiberStack mapped_block;   /* the last that was found */
    uint64_t last_region;
    bool last_was_fiber;

    /* The last answer of roots_describe(): all blocks of a structure have one holder. */
    uint64_t described;
    const char *description;
};

static void add_quarantined(void *data, uint64_t address, uint64_t value)
{
    (void)address;
    g_hash_table_add(data, (void *)value);
}

Roots *roots_new(ProcessCheck *check, const RootSource *source)
{
    Roots *roots = g_new(Roots, 1);
    const ThreadStack *stack;

    *roots = (Roots){
        .check = check,
        .source = *source,
        .word_size = check_word_size(check),
        .stacks = thread_stacks_find(check, source->memory, source->asker, source->live_stack),
        .quarantined = g_hash_table_new(NULL, NULL),
        .dead_key_values = g_hash_table_new(NULL, NULL),
        .holder_blocks = g_hash_table_new(NULL, NULL),
        .fibers = g_array_new(false, false, sizeof(FiberStack)),
    };
    FOR_EACH_VALUE(stack, check->thread_stacks)
        if (stack->thread)
            thread_keys_find_dead(check->thread_keys, source->memory, stack->descriptor,
                                  roots->dead_key_values);
    if (source->quarantine)
        memory_search(source->memory, source->quarantine,
                      source->quarantine + (uint64_t)QUARANTINE_SLOTS * roots->word_size,
                      &(WordSink){ 1, UINT64_MAX, add_quarantined, roots->quarantined });
    if (source->knows_foreign_heap)
        roots->foreign = foreign_heap_new(check->process->heap);
    return roots;
}

void roots_free(Roots *roots)
{
    g_array_unref(roots->stacks);
    g_hash_table_unref(roots->quarantined);
    g_hash_table_unref(roots->dead_key_values);
    g_hash_table_unref(roots->holder_blocks);
    g_array_unref(roots->fibers);
    g_clear_pointer(&roots->foreign, foreign_heap_free);
    g_free(roots);
}

static Reachability reach_of_stack(const ThreadStack *stack, uint64_t address)
{
    if (!stack->thread || address < stack->live)
        return REACH_NONE;
    if (address >= stack->first_frame)
        return REACH_LIBRARY;
    return stack->live ? REACH_STACK : REACH_UNSURE;
}

/* The main arena points at free chunks, and after its top comes its last remainder, long stale. */
static bool is_arena_pointer(const Roots *roots, uint64_t address, uint64_t value,
                             const GraphNode *node)
{
    const uint64_t before = memory_peek(roots->source.memory, address - roots->word_size);

    return (before && before == roots->visitor.main_top) ||
           (value != node->start &&
            glibc_heap_is_next_header(roots->word_size, node->start + node->size, value));
}

static Reachability reach_of_module(const Roots *roots, const Load *load, uint64_t address,
                                    uint64_t value, const GraphNode *node)
{
    const Module *module = load->module;
    const bool is_libc = module_has(module, TRAIT_LIBC_PART);

    if (module->is_agent || (is_libc && is_arena_pointer(roots, address, value, node)))
        return REACH_NONE;
    /* The loader's variables point only to its own blocks, and its counters and times can look like
     * low addresses. The rest of its last page may hold the main thread's variables. */
    if (module_has(module, TRAIT_LOADER) && check_has_symbol(module, address - load->bias))
        return REACH_NONE;
    /* Both remember addresses of libraries that are gone, where a mapping can be now. */
    if ((is_libc || module_has(module, TRAIT_LOADER)) && roots->is_mapping(node))
        return REACH_NONE;
    /* libc puts no header before a string. This is a place in one, such as where strtok() stopped.
     */
    if (is_libc && (value - node->start) % roots->word_size)
        return REACH_UNSURE;
    return module->plugin ? REACH_LIBRARY : REACH_HOST;
}

static Reachability reach_of_block(const Roots *roots, uint64_t address, uint64_t value,
                                   const GraphNode *node)
{
    const Stacks *stacks = roots->check->context->stacks;
    const MemoryReader *memory = roots->source.memory;
    const Block *block = check_block_at(roots->check, roots->block);

    /* Unless it is cached, it came or went about the time of the forked copy, or is the agent's. */
    if (!block)
        return glibc_heap_is_cached(memory, roots->block) ? REACH_NONE : REACH_LIBRARY;
    if (!roots->foreign && address == roots->block && value != node->start &&
        glibc_heap_is_cached(memory, address))
        return REACH_NONE;

    const StackId stack = process_heap_stack(roots->check->process->heap, block);
    /* They are full of 32-bit hashes, and a program that is not PIE has its heap below 4 GiB. */
    if (origin_is_loader_table(stacks, stack))
        return REACH_NONE;
    if (module_has(origin_module(stacks, stack), TRAIT_WINDOWS_LOADER) &&
        follows_convention(origin_function(stacks, stack), CONVENTION_POINTS_BACK))
        return REACH_NONE;
    if (origin_is_loader(stacks, stack))
        return roots->is_mapping(node) ? REACH_NONE : REACH_LIBRARY;
    return stacks_plugin(stacks, stack) && !block->mark ? REACH_LIBRARY : REACH_HOST;
}

/* The block that `address` lies in; else its mapping, if that has a guard page; else nothing.
 * Outside the arenas, a block has pages of its own and begins after its header in the first. */
static FiberStack find_region(Roots *roots, uint64_t address)
{
    ProcessHeap *heap = roots->check->process->heap;
    const Mapping *mapping = roots->mapping;

    if (roots->block)
        return (FiberStack){ roots->block, roots->block_end };
    if (!mapping || mapping->inode)
        return (FiberStack){ 0 };
    for (; heap && roots->next_page <= address; roots->next_page += PAGE_BYTES) {
        const Block *block =
            check_block_at(roots->check, roots->next_page + GLIBC_MAPPED_BLOCK_OFFSET);

        if (block)
            roots->mapped_block =
                (FiberStack){ block->address, block->address + block_size(block) };
    }
    if (address >= roots->mapped_block.start && address < roots->mapped_block.end)
        return roots->mapped_block;
    return memory_has_guard(roots->source.memory, mapping)
               ? (FiberStack){ mapping->start, mapping->end }
               : (FiberStack){ 0 };
}

/* Such a stack is noted, and searched once its live frames are known. */
static bool is_in_fiber_stack(Roots *roots, uint64_t address)
{
    const FiberStack region = find_region(roots, address);

    if (region.start != roots->last_region) {
        roots->last_region = region.start;
        roots->last_was_fiber = fiber_stack_is_plausible(
            roots->source.memory, roots->check->process->space, region.start, region.end);
        if (roots->last_was_fiber)
            g_array_append_val(roots->fibers, region);
    }
    return roots->last_was_fiber;
}

static bool enter_foreign_block(Roots *roots, uint64_t address)
{
    roots->block = foreign_heap_block_at(roots->foreign, address);
    if (roots->block)
        roots->block_end = roots->block + block_size(check_block_at(roots->check, roots->block));
    return roots->block;
}

/* Wine's Unix side has tables of all regions, in its statics and in mappings of its own. */
static bool is_on_unix_side(const Roots *roots, const Load *load, uint64_t address)
{
    const ProcessHeap *heap = roots->check->process->heap;

    if (!heap || !address_space_runs_windows(roots->check->process->space))
        return false;
    if (load)
        return !module_is_pe(load->module);

    const HeapMapping *mapping = heap_mappings_find(heap, address);
    const Module *maker =
        mapping ? origin_module(roots->check->context->stacks,
                                site_at(process_heap_sites(heap), mapping->site)->stack)
                : NULL;
    return !mapping || (maker && maker->image && image_facts(maker->image)->format == IMAGE_ELF);
}

/* Wine puts heaps at low addresses, where one of its own sizes or flags falls inside almost any
 * large block. */
static bool may_be_wines_number(const Roots *roots, uint64_t value, const GraphNode *node)
{
    return value <= UINT32_MAX && value - node->start >= PAGE_BYTES &&
           address_space_runs_windows(roots->check->process->space);
}

static bool is_wines_memory(const Roots *roots, const Load *load, uint64_t address)
{
    if (is_on_unix_side(roots, load, address))
        return true;
    if (load)
        return module_has(load->module, TRAIT_SYSTEM_DLL);

    const Block *block = roots->block ? check_block_at(roots->check, roots->block) : NULL;
    return block && (address >= roots->block_end ||
                     origin_is_system(roots->check->context->stacks,
                                      process_heap_stack(roots->check->process->heap, block),
                                      TRAIT_ACTS_FOR_CALLER));
}

static Reachability reach_of(void *data, uint64_t address, uint64_t value, const GraphNode *node)
{
    Roots *roots = data;
    const ThreadStack *stack = span_at(roots->stacks, address);
    const Load *load = address_space_load_at(roots->check->process->space, address);
    ProcessHeap *heap = roots->check->process->heap;

    if (g_hash_table_contains(roots->dead_key_values, (void *)address) ||
        (heap && heap_pools_is_dead_space(heap, address)))
        return REACH_NONE;
    if (stack && address >= stack->first_frame && may_be_wines_number(roots, value, node))
        return REACH_NONE;
    if (stack)
        return roots->is_mapping(node) && value != node->start ? REACH_NONE
                                                               : reach_of_stack(stack, address);
    if (roots->is_mapping(node) && is_on_unix_side(roots, load, address))
        return REACH_NONE;
    if (load)
        return may_be_wines_number(roots, value, node) && is_wines_memory(roots, load, address)
                   ? REACH_NONE
                   : reach_of_module(roots, load, address, value, node);
    if (roots->foreign && !enter_foreign_block(roots, address) &&
        foreign_heap_is_dead_space(roots->foreign, roots->mapping, address))
        return REACH_NONE;
    if ((may_be_wines_number(roots, value, node) && is_wines_memory(roots, NULL, address)) ||
        (!roots->is_mapping(node) && is_in_fiber_stack(roots, address)))
        return REACH_NONE;
    if (!roots->block)
        return REACH_HOST;
    g_hash_table_insert(roots->holder_blocks, (void *)address, (void *)roots->block);
    return reach_of_block(roots, address, value, node);
}

static void add_block(void *data, uint64_t start, uint64_t end)
{
    Roots *roots = data;

    roots->block = start;
    roots->block_end = end;
    if (!g_hash_table_contains(roots->quarantined, (void *)start))
        graph_add_roots(roots->graph, start, end, reach_of, roots);
}

static void add_other(void *data, uint64_t start, uint64_t end)
{
    Roots *roots = data;

    roots->block = 0;
    graph_add_roots(roots->graph, start, end, reach_of, roots);
}

/* A forked copy lacks what is marked MADV_DONTFORK or MADV_WIPEONFORK, so that is read from the
 * host. */
static void add_uncopied(Roots *roots)
{
    MemorySource host = *memory_source(roots->source.memory);
    g_autoptr(GArray) entries = smaps_read(roots->check->waiting);
    g_autoptr(GArray) mappings = procfs_mappings(roots->check->waiting);

    host.pid = host.original;
    host.fd = address_space_memory(roots->check->process->space);
    host.mappings = mappings;

    g_autoptr(MemoryReader) memory = memory_new(&host);
    graph_set_memory(roots->graph, memory);
    roots->mapping = NULL;
    for (guint i = 0; entries && i < entries->len; i++) {
        const SmapsEntry *entry = &g_array_index(entries, SmapsEntry, i);
        const Mapping *mapping = &entry->mapping;

        if (entry->flags & (SMAPS_DONT_FORK | SMAPS_WIPE_ON_FORK) &&
            mapping_can_hold_pointers(mapping) &&
            mapping->end - mapping->start <= LARGEST_MAPPING && !memory_is_agents(memory, mapping))
            add_other(roots, mapping->start, mapping->end);
    }
    graph_set_memory(roots->graph, roots->source.memory);
}

static Reachability reach_always(void *reach, uint64_t address, uint64_t value,
                                 const GraphNode *node)
{
    (void)address, (void)value, (void)node;
    return *(const Reachability *)reach;
}

/* A thread whose stack pointer is unknown may be deeper in a fiber than where that last stopped. */
static bool may_run_a_fiber_unseen(const Roots *roots)
{
    for (guint i = 0; i < roots->stacks->len; i++) {
        const ThreadStack *stack = &g_array_index(roots->stacks, ThreadStack, i);

        if (stack->thread && stack->thread != roots->source.asker && !stack->live)
            return true;
    }
    return false;
}

/* With no saved stack pointer it may be no stack at all, and then it holds like other memory. */
static void add_fibers(Roots *roots)
{
    const uint64_t askers = roots->source.live_stack;
    const bool is_unsure = may_run_a_fiber_unseen(roots);

    for (guint i = 0; i < roots->fibers->len; i++) {
        FiberStack *fiber = &g_array_index(roots->fibers, FiberStack, i);

        fiber->live = askers >= fiber->start && askers < fiber->end ? askers : 0;
    }
    fiber_stacks_find_live(roots->fibers, roots->source.memory, roots->check->process->space,
                           roots->stacks);
    for (guint i = 0; i < roots->fibers->len; i++) {
        const FiberStack *fiber = &g_array_index(roots->fibers, FiberStack, i);

        if (is_unsure && fiber->live && fiber->live != askers)
            graph_add_roots(roots->graph, fiber->start, fiber->live, reach_always,
                            &(Reachability){ REACH_UNSURE });
        graph_add_roots(roots->graph, fiber->live ?: fiber->start, fiber->end, reach_always,
                        &(Reachability){ fiber->live ? REACH_STACK : REACH_LIBRARY });
    }
}

void roots_add_all(Roots *roots, Graph *graph, bool (*is_mapping)(const GraphNode *node))
{
    const MemorySource *source = memory_source(roots->source.memory);
    const GArray *mappings = source->mappings;

    roots->graph = graph;
    roots->is_mapping = is_mapping;
    roots->visitor = (HeapVisitor){ add_block, add_other, roots };
    for (guint i = 0; i < mappings->len; i++) {
        const Mapping *mapping = &g_array_index(mappings, Mapping, i);

        if (!mapping_can_hold_pointers(mapping))
            continue;
        roots->mapping = mapping;
        roots->next_page = mapping->start;
        if (mapping->end - mapping->start > LARGEST_MAPPING)
            emitter_add_blind_spot(roots->check->context->emitter,
                                   &(BlindSpot){ BLIND_UNSCANNED_MEMORY });
        else if (roots->source.quarantine)
            glibc_heap_visit(roots->source.memory, mapping, &roots->visitor);
        else
            add_other(roots, mapping->start, mapping->end);
    }
    if (source->pid != source->original)
        add_uncopied(roots);
    add_fibers(roots);
}

uint64_t roots_block_of(const Roots *roots, uint64_t holder)
{
    return (uint64_t)g_hash_table_lookup(roots->holder_blocks, (void *)holder);
}

bool roots_is_on_main_stack(const Roots *roots, uint64_t holder)
{
    const ThreadStack *stack = span_at(roots->stacks, holder);

    return stack && stack->thread && stack->thread->tid == roots->check->process->pid;
}

static const char *describe(const Roots *roots, uint64_t holder)
{
    ProcessCheck *check = roots->check;
    const ThreadStack *stack = span_at(roots->stacks, holder);
    const Load *load = address_space_load_at(check->process->space, holder);

    if (stack)
        return holder < stack->first_frame ? "a thread's stack" : "a thread's own variables";
    if (!load && span_at(roots->fibers, holder))
        return "a fiber's stack";
    if (!load)
        return "memory of the host or of another library";

    const char *name = check_name_in(check, load, holder);
    return check_has_symbol(load->module, holder - load->bias)
               ? check_text(check, "`%s` in %s", name, basename(load->module->path))
               : check_text(check, "the static at %s", name);
}

const char *roots_describe(Roots *roots, uint64_t holder)
{
    if (holder != roots->described) {
        roots->described = holder;
        roots->description = describe(roots, holder);
    }
    return roots->description;
}
