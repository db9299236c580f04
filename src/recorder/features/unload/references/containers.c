#include "recorder/features/unload/references/containers.h"

#include "recorder/features/unload/origin.h"
#include "recorder/features/unload/phases.h"
#include "recorder/features/unload/references/ledger.h"
#include "recorder/scan/memory.h"

/* With more frames than this above the plugin, the runtime made the object for its own ends. */
enum { DEEPEST_MAKER = 6 };

/* A container follows its two links, in the low bits of which the collector keeps flags. Two more
 * words may come before the links. */
enum { LINK_WORDS = 2, LINK_FLAGS = 3, HEAD_WORDS = 6 };

typedef struct {
    ProcessCheck *check;
    GHashTable *ledger;
    GHashTable *by_module, *by_stack; /* -> the index of a scheme, or 0 */
} ContainerSearch;

static unsigned scheme_of_module(const ContainerSearch *search, const Module *module)
{
    void *found = NULL;
    ImageSymbol symbol;

    if (!module || !module->image ||
        g_hash_table_lookup_extended(search->by_module, module, NULL, &found))
        return GPOINTER_TO_UINT(found);
    for (unsigned i = 0; i < reference_scheme_count; i++)
        if (reference_schemes[i].style == REFERENCES_INLINE &&
            image_find_symbol(module->image, reference_schemes[i].marker, &symbol))
            found = GUINT_TO_POINTER(i);
    g_hash_table_insert(search->by_module, (void *)module, found);
    return GPOINTER_TO_UINT(found);
}

/* 0 unless a plugin at work has called the runtime for the block. */
static unsigned scheme_of_stack(const ContainerSearch *search, StackId stack)
{
    const Stacks *stacks = search->check->context->stacks;
    const Module *plugin = stacks_plugin(stacks, stack);
    void *key = GUINT_TO_POINTER(stack.value), *found = NULL;
    unsigned depth = 0;

    if (!plugin || g_hash_table_lookup_extended(search->by_stack, key, NULL, &found))
        return GPOINTER_TO_UINT(found);
    for (StackId at = stack; at.value && origin_module(stacks, at) != plugin;
         at = stacks_parent(stacks, at))
        depth++;
    if (depth && depth <= DEEPEST_MAKER)
        found = GUINT_TO_POINTER(scheme_of_module(search, origin_module(stacks, stack)));
    if (found && phases_is_initialiser(search->check, stack))
        found = NULL;
    g_hash_table_insert(search->by_stack, key, found);
    return GPOINTER_TO_UINT(found);
}

static void enter_if_container(Block *block, void *data)
{
    const ContainerSearch *search = data;
    const Process *process = search->check->process;
    const StackId stack = process_heap_stack(process->heap, block);
    const unsigned scheme = scheme_of_stack(search, stack);
    Stacks *stacks = search->check->context->stacks;
    const int memory = address_space_memory(process->space);
    const size_t word = check_word_size(search->check);
    uint8_t head[HEAD_WORDS * sizeof(uint64_t)];
    const size_t size = scheme ? procfs_read_memory(memory, block->address,
                                                    MIN(block_size(block), HEAD_WORDS * word), head)
                               : 0;

    for (size_t links = 0; links + (LINK_WORDS + 2) * word <= size; links += LINK_WORDS * word) {
        const size_t offset = links + LINK_WORDS * word;
        const uint64_t next = memory_decode(head + links, word) & ~(uint64_t)LINK_FLAGS;
        const ReferenceNote note = { scheme, block->address + offset, REFERENCE_COUNT_UNKNOWN,
                                     .type = memory_decode(head + offset + word, word) };
        uint64_t back = 0;

        procfs_read_memory(memory, next + word, word, &back);
        if ((back & ~(uint64_t)LINK_FLAGS) == block->address + links &&
            !g_hash_table_contains(search->ledger, (void *)note.object))
            ledger_take(search->ledger, stacks, &note, stack,
                        check_blame(search->check, stacks_plugin(stacks, stack), 0).load);
    }
}

void containers_enter(ProcessCheck *check, GHashTable *ledger)
{
    g_autoptr(GHashTable) by_module = g_hash_table_new(NULL, NULL);
    g_autoptr(GHashTable) by_stack = g_hash_table_new(NULL, NULL);
    ContainerSearch search = { check, ledger, by_module, by_stack };
    ProcessHeap *heap = check->process->heap;

    if (!heap)
        return;
    /* The sites tell whether the blocks need a look. */
    FOR_EACH_SITE(site, process_heap_sites(heap)) {
        if (site->live.objects && scheme_of_stack(&search, site->stack)) {
            block_table_foreach(process_heap_blocks(heap), enter_if_container, &search);
            break;
        }
    }
}
