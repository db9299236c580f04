#include "recorder/features/unload/pointers/pointer_search.h"

#include "arch/native.h"
#include "recorder/features/unload/misuse/guard.h"
#include "recorder/features/unload/origin.h"
#include "recorder/features/unload/threads/fiber_stacks.h"
#include "recorder/features/unload/threads/thread_stacks.h"
#include "recorder/scan/block_lookup.h"
#include "recorder/scan/glibc_heap.h"
#include "recorder/scan/whole_search.h"

enum { GLIBC_ALIGNMENT = 16 };

typedef struct {
    ProcessCheck *check;
    MemoryReader *memory;
    const GArray *ranges;
    GArray *matches;

    /* For finding their holders. */
    GArray *stacks;
    BlockLookup *blocks;
    bool has_foreign_allocator;
    uint64_t last_block;
    bool last_was_fiber;
} PointerSearch;

/* Wine keeps the addresses of an unloaded DLL reserved. */
static bool is_in_use(const MemoryReader *memory, const UnloadedRange *range, uint64_t address)
{
    const Mapping *mapping = memory_mapping_at(memory, address);

    return mapping && (mapping->protection || !module_is_pe(range->load.module));
}

static void add_match(void *data, uint64_t address, uint64_t value)
{
    const PointerSearch *search = data;

    for (guint i = search->ranges->len; i-- > 0;) {
        const UnloadedRange *range = &g_array_index(search->ranges, UnloadedRange, i);

        if (value < range->load.start || value >= range->load.end)
            continue;
        /* If something else is mapped there by now, the pointer may be meant for that. */
        const PointerMatch match = { address, value, range,
                                     .is_unsure = !range->is_reused &&
                                                  is_in_use(search->memory, range, value) };
        if (!match.is_unsure || range->is_overdue)
            g_array_append_val(search->matches, match);
        return;
    }
}

static bool keeps_stale_addresses(const Module *module)
{
    return module->is_agent || module_has(module, TRAIT_KEEPS_STALE_ADDRESSES);
}

static bool find_static_holder(const Load *load, PointerMatch *match)
{
    const uint64_t offset = match->address - load->bias;
    ImageSymbol symbol;

    /* A library that came in with the new one at that address is bound to that one. */
    if (keeps_stale_addresses(load->module) || (match->range->is_reused && !load->confirmed))
        return false;
    if (image_symbol_at(load->module->image, offset, &symbol)) {
        match->holder.start = symbol.address + load->bias;
        match->holder.size = symbol.size;
    }
    match->holder.kind = HOLDER_STATIC;
    match->holder.module = load->module;
    match->holder.offset = offset;
    return true;
}

static bool find_block_holder(PointerSearch *search, const Block *block, PointerMatch *match)
{
    const Process *process = search->check->process;
    const Stacks *stacks = search->check->context->stacks;
    const StackId stack = process_heap_stack(process->heap, block);

    if (origin_is_loader_table(stacks, stack) || origin_is_system_table(stacks, stack))
        return false;
    if (block->address != search->last_block) {
        search->last_block = block->address;
        search->last_was_fiber = fiber_stack_is_plausible(
            search->memory, process->space, block->address, block->address + block_size(block));
    }
    match->holder =
        (Holder){ HOLDER_BLOCK, block->address, block_size(block),
                  stacks_get_frame(stacks, stacks_leaf(stacks, stack))->module, .stack = stack };
    return !search->last_was_fiber;
}

/* Outside glibc's arenas a block has pages of its own, unless another allocator made it. */
static BlockGrid grid_of(const PointerSearch *search, const Mapping *mapping, bool is_arena)
{
    if (is_arena)
        return (BlockGrid){ mapping->start, GLIBC_ALIGNMENT };
    if (search->has_foreign_allocator)
        return (BlockGrid){ mapping->start, check_word_size(search->check) };
    return (BlockGrid){ mapping->start + GLIBC_MAPPED_BLOCK_OFFSET, PAGE_BYTES };
}

static bool find_holder(PointerSearch *search, PointerMatch *match)
{
    const uint64_t address = match->address;
    const Load *load = address_space_load_at(search->check->process->space, address);
    const ThreadStack *stack = span_at(search->stacks, address);
    const Mapping *mapping = memory_mapping_at(search->memory, address);

    match->holder = (Holder){ HOLDER_ANONYMOUS, address, check_word_size(search->check) };
    if (stack)
        return stack->thread && address >= stack->first_frame &&
               (address < stack->descriptor || address >= stack->descriptor_end);
    if (load && load->inode && (!mapping->inode || mapping->inode == load->inode) &&
        load->start != match->range->load.start)
        return find_static_holder(load, match);
    if (mapping->inode && !mapping->shared)
        return false;

    const bool is_arena = guard_holds(search->check, address) ||
                          glibc_heap_contains(search->memory, mapping, address);
    const Block *block = search->blocks ? block_lookup_find(search->blocks, address,
                                                            grid_of(search, mapping, is_arena))
                                        : NULL;
    if (block)
        return find_block_holder(search, block, match);
    return !is_arena && !search->has_foreign_allocator &&
           !memory_has_guard(search->memory, mapping);
}

/* Whether the first library in the loader's order that defines malloc is not libc. */
static bool has_foreign_allocator(const ProcessCheck *check)
{
    const GPtrArray *loads = address_space_loads(check->process->space);

    for (guint i = 0; i < loads->len; i++) {
        const Module *module = ((const Load *)loads->pdata[i])->module;

        if (!module->plugin && !keeps_stale_addresses(module) &&
            !module_has(module, TRAIT_LIBC_PART) && module_has(module, TRAIT_EXPORTS_MALLOC))
            return true;
    }
    return false;
}

static const PointerTarget *target_of(GHashTable *targets, const PointerMatch *match)
{
    PointerTarget *target = g_hash_table_lookup(targets, (void *)match->value);

    if (!target) {
        const Load *load = &match->range->load;

        target = g_new(PointerTarget, 1);
        *target = pointer_target_at(load->module, match->value - load->bias);
        g_hash_table_insert(targets, (void *)match->value, target);
    }
    return target;
}

static void keep_matches_with_holders(PointerSearch *search)
{
    ProcessCheck *check = search->check;
    ProcessHeap *heap = check->process->heap;
    g_autoptr(GArray) stacks = thread_stacks_find(check, search->memory, NULL, 0);
    g_autoptr(BlockLookup) blocks = heap ? block_lookup_new(process_heap_blocks(heap)) : NULL;
    g_autoptr(GHashTable) targets = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    PointerMatch *matches = (PointerMatch *)search->matches->data;
    guint kept = 0;

    search->stacks = stacks;
    search->blocks = blocks;
    if (check->allocator == ALLOCATOR_UNKNOWN)
        check->allocator = has_foreign_allocator(check) ? ALLOCATOR_FOREIGN : ALLOCATOR_GLIBC;
    search->has_foreign_allocator = check->allocator == ALLOCATOR_FOREIGN;
    for (guint i = 0; i < search->matches->len; i++) {
        if (find_holder(search, &matches[i])) {
            matches[i].target = *target_of(targets, &matches[i]);
            matches[kept++] = matches[i];
        }
    }
    g_array_set_size(search->matches, kept);
}

GArray *pointer_search(ProcessCheck *check, MemoryReader *memory, const GArray *ranges)
{
    PointerSearch search = { check, memory, ranges,
                             g_array_new(false, false, sizeof(PointerMatch)) };
    WordSink sink = { UINT64_MAX, 0, add_match, &search };

    for (guint i = 0; i < ranges->len; i++) {
        sink.low = MIN(sink.low, g_array_index(ranges, UnloadedRange, i).load.start);
        sink.high = MAX(sink.high, g_array_index(ranges, UnloadedRange, i).load.end);
    }
    if (ranges->len)
        memory_search_all(memory, &sink);
    keep_matches_with_holders(&search);
    return search.matches;
}
