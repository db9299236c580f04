#include "recorder/features/unload/roots.h"

#include <string.h>
#include <sys/mman.h>

#include "recorder/features/unload/glibc_heap.h"
#include "recorder/features/unload/origin.h"
#include "recorder/features/unload/thread_stacks.h"

#define LARGEST_MAPPING (UINT64_C(256) << 30)

struct Roots {
    ProcessCheck *check;
    RootSource source;
    unsigned word_size;
    GArray *stacks;          /* ThreadStack, by address */
    GHashTable *quarantined; /* addresses */
    HeapVisitor visitor;
    Graph *graph;
    bool (*is_mapping)(const GraphNode *node);
    uint64_t block; /* that is being searched, or 0 */
};

static void add_quarantined(void *data, uint64_t address, uint64_t value)
{
    (void)address;
    g_hash_table_add(data, (void *)value);
}

Roots *roots_new(ProcessCheck *check, const RootSource *source)
{
    Roots *roots = g_new(Roots, 1);

    *roots = (Roots){
        .check = check,
        .source = *source,
        .word_size = check_word_size(check),
        .stacks = thread_stacks_find(check, source->memory, source->asker, source->live_stack),
        .quarantined = g_hash_table_new(NULL, NULL),
    };
    if (source->quarantine)
        memory_search(source->memory, source->quarantine,
                      source->quarantine + (uint64_t)QUARANTINE_SLOTS * roots->word_size,
                      &(WordSink){ 1, UINT64_MAX, add_quarantined, roots->quarantined });
    return roots;
}

void roots_free(Roots *roots)
{
    g_array_unref(roots->stacks);
    g_hash_table_unref(roots->quarantined);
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

static Reachability reach_of_module(const Roots *roots, const Module *module, uint64_t address,
                                    uint64_t value, const GraphNode *node)
{
    const bool is_libc = g_strcmp0(elf_image_facts(module->image)->soname, "libc.so.6") == 0;

    if (module->is_agent || (is_libc && is_arena_pointer(roots, address, value, node)))
        return REACH_NONE;
    /* Both remember addresses of libraries that are gone, where a mapping can be now. */
    if ((is_libc || image_is_loader(module->image)) && roots->is_mapping(node))
        return REACH_NONE;
    return module->plugin ? REACH_LIBRARY : REACH_HOST;
}

static Reachability reach_of_block(const Roots *roots, uint64_t address, uint64_t value,
                                   const GraphNode *node)
{
    const Stacks *stacks = roots->check->parts->stacks;
    const Memory *memory = roots->source.memory;
    ProcessHeap *heap = roots->check->process->heap;
    const Block *block = heap ? block_table_find(process_heap_blocks(heap), roots->block) : NULL;

    /* Unless it is cached, it came or went about the time of the forked copy, or is the agent's. */
    if (!block)
        return glibc_heap_is_cached(memory, roots->block) ? REACH_NONE : REACH_LIBRARY;
    if (address == roots->block && value != node->start && glibc_heap_is_cached(memory, address))
        return REACH_NONE;

    const StackId stack = process_heap_stack(heap, block);
    /* They are full of 32-bit hashes, and a program that is not PIE has its heap below 4 GiB. */
    if (origin_is_loader_table(stacks, stack))
        return REACH_NONE;
    if (origin_is_loader(stacks, stack))
        return roots->is_mapping(node) ? REACH_NONE : REACH_LIBRARY;
    return stacks_plugin(stacks, stack) && !block->mark ? REACH_LIBRARY : REACH_HOST;
}

static Reachability reach_of(void *data, uint64_t address, uint64_t value, const GraphNode *node)
{
    const Roots *roots = data;
    const ThreadStack *stack = thread_stack_at(roots->stacks, address);
    const Load *load = address_space_load_at(roots->check->process->space, address);

    if (stack)
        return roots->is_mapping(node) && value != node->start ? REACH_NONE
                                                               : reach_of_stack(stack, address);
    if (load)
        return reach_of_module(roots, load->module, address, value, node);
    return roots->block ? reach_of_block(roots, address, value, node) : REACH_HOST;
}

static void add_block(void *data, uint64_t start, uint64_t end)
{
    Roots *roots = data;

    roots->block = start;
    if (!g_hash_table_contains(roots->quarantined, (void *)start))
        graph_add_roots(roots->graph, start, end, reach_of, roots);
}

static void add_other(void *data, uint64_t start, uint64_t end)
{
    Roots *roots = data;

    roots->block = 0;
    graph_add_roots(roots->graph, start, end, reach_of, roots);
}

bool roots_can_be_in(const Mapping *mapping)
{
    const char *path = mapping->path;

    if (!(mapping->protection & PROT_READ) ||
        (mapping->inode && !(mapping->protection & PROT_WRITE)))
        return false;
    if (g_str_has_prefix(path, "/dev/"))
        return g_str_has_prefix(path, "/dev/zero") || g_str_has_prefix(path, "/dev/shm/");
    return !g_str_has_prefix(path, "[v") && !g_str_has_prefix(path, "anon_inode:") &&
           !g_str_has_prefix(path, "/sys/") && !g_str_has_prefix(path, "/memfd:plugprof");
}

/* The agent's memory for a thread begins with the address of its channel. */
static bool is_agents(Memory *memory, const Mapping *mapping)
{
    const Mapping *target = memory_mapping_at(memory, memory_peek(memory, mapping->start));

    return target && g_str_has_prefix(target->path, "/memfd:plugprof");
}

/* A forked copy lacks what is marked MADV_DONTFORK or MADV_WIPEONFORK: that is read from the host.
 */
static void add_uncopied(Roots *roots)
{
    MemorySource host = *memory_source(roots->source.memory);
    g_autofree char *smaps = procfs_read(roots->check->waiting, "smaps", NULL);
    g_autoptr(GArray) mappings = procfs_mappings(roots->check->waiting);
    const Mapping *mapping = NULL;
    char *rest = smaps, *end;

    host.pid = host.original;
    host.fd = address_space_memory(roots->check->process->space);
    host.mappings = mappings;

    g_autoptr(Memory) memory = memory_new(&host);
    graph_set_memory(roots->graph, memory);
    for (char *line; (line = strsep(&rest, "\n"));) {
        const uint64_t start = g_ascii_strtoull(line, &end, 16);

        if (*end == '-')
            mapping = memory_mapping_at(memory, start);
        else if (mapping && g_str_has_prefix(line, "VmFlags:") &&
                 (strstr(line, " dc") || strstr(line, " wf")) && roots_can_be_in(mapping) &&
                 mapping->end - mapping->start <= LARGEST_MAPPING && !is_agents(memory, mapping))
            add_other(roots, mapping->start, mapping->end);
    }
    graph_set_memory(roots->graph, roots->source.memory);
}

void roots_add_all(Roots *roots, Graph *graph, bool (*is_mapping)(const GraphNode *node))
{
    const GArray *mappings = memory_source(roots->source.memory)->mappings;

    roots->graph = graph;
    roots->is_mapping = is_mapping;
    roots->visitor = (HeapVisitor){ add_block, add_other, roots };
    for (guint i = 0; i < mappings->len; i++) {
        const Mapping *mapping = &g_array_index(mappings, Mapping, i);

        if (!roots_can_be_in(mapping))
            continue;
        if (mapping->end - mapping->start > LARGEST_MAPPING)
            check_blind_spot(roots->check, "unscanned_memory", 0,
                             "the host has a mapping of more than 256 GiB, which was not searched "
                             "for pointers: a block that only it holds counts as lost");
        else if (roots->source.quarantine)
            glibc_heap_visit(roots->source.memory, mapping, &roots->visitor);
        else
            add_other(roots, mapping->start, mapping->end);
    }
    add_uncopied(roots);
}

const char *roots_describe(const Roots *roots, uint64_t holder)
{
    ProcessCheck *check = roots->check;
    const ThreadStack *stack = thread_stack_at(roots->stacks, holder);
    const Load *load = address_space_load_at(check->process->space, holder);

    if (stack)
        return holder < stack->first_frame ? "a thread's stack" : "a thread's own variables";
    if (!load)
        return "memory of the host or of another library";

    const char *name = check_symbol_name(check, load->module, holder - load->bias);
    return check_has_symbol(load->module, holder - load->bias)
               ? check_text(check, "`%s` in %s", name, basename(load->module->path))
               : check_text(check, "the static at %s", name);
}
