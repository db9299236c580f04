#include "recorder/unload/roots.h"

#include <string.h>
#include <sys/mman.h>

#include "recorder/unload/glibc_heap.h"
#include "recorder/unload/origin.h"

/* glibc's descriptor of a thread is the last thing in the thread's mapping, and at most so long. */
enum { DESCRIPTOR_SIZE = 2304, RED_ZONE = 128 };

#define LARGEST_MAPPING (UINT64_C(256) << 30)

/* Frames grow down from `first_frame`; above it lie the thread's variables and descriptor. */
typedef struct {
    uint64_t lowest, first_frame, end;
    Thread *thread; /* NULL once it has ended */
    uint64_t live;  /* where its live frames begin; 0 if that is not known */
} ThreadStack;

struct Roots {
    Audit *audit;
    RootSource source;
    unsigned word_size;
    GArray *stacks;          /* ThreadStack, by address */
    GHashTable *quarantined; /* addresses */
    HeapVisitor visitor;
    Graph *graph;
    bool (*is_mapping)(const GraphNode *node);
    uint64_t block; /* that is being searched, or 0 */
};

static void free_thread_stack(void *data)
{
    g_clear_pointer(&((ThreadStack *)data)->thread, thread_unref);
    g_free(data);
}

GHashTable *thread_stacks_new(void)
{
    return g_hash_table_new_full(NULL, NULL, NULL, free_thread_stack);
}

void thread_stacks_note(Audit *audit, Thread *thread, const AgentNote *note)
{
    if (note->kind == NOTE_THREAD_ENDED) {
        ThreadStack *stack = g_hash_table_lookup(audit->thread_stacks, (void *)note->values[1]);

        if (stack)
            g_clear_pointer(&stack->thread, thread_unref);
    } else if (note->values[1]) {
        const ThreadStack stack = { note->values[1], note->values[2],
                                    note->values[3] + DESCRIPTOR_SIZE, thread_ref(thread) };

        g_hash_table_insert(audit->thread_stacks, (void *)note->values[3],
                            g_memdup2(&stack, sizeof stack));
    }
}

/* The kernel shows the stack pointer of a blocked thread: the last number but one. */
static uint64_t blocked_stack_pointer(const Thread *thread)
{
    g_autofree char *name = g_strdup_printf("task/%d/syscall", thread->tid);
    g_autofree char *text = procfs_read(thread->process->pid, name, NULL);
    g_auto(GStrv) words = g_strsplit(text ?: "", " ", -1);
    const guint count = g_strv_length(words);

    return count >= 3 ? g_ascii_strtoull(words[count - 2], NULL, 16) - RED_ZONE : 0;
}

static void add_stack(Roots *roots, ThreadStack stack)
{
    if (stack.thread)
        stack.live = stack.thread == roots->source.asker ? roots->source.live_stack
                                                         : blocked_stack_pointer(stack.thread);
    /* It is on a fiber or a signal stack. */
    if (stack.live < stack.lowest || stack.live > stack.first_frame)
        stack.live = 0;
    g_array_append_val(roots->stacks, stack);
}

/* A descriptor begins with its own address, for as long as glibc keeps the mapping. */
static gboolean add_or_forget_stack(void *descriptor, void *value, void *data)
{
    Roots *roots = data;
    const ThreadStack *stack = value;

    if (memory_word(roots->source.memory, (uint64_t)descriptor) != (uint64_t)descriptor)
        return !stack->thread;
    add_stack(roots, *stack);
    return false;
}

static int by_address(const void *a, const void *b)
{
    const ThreadStack *one = a, *other = b;

    return (one->lowest > other->lowest) - (one->lowest < other->lowest);
}

static void find_stacks(Roots *roots)
{
    const GArray *mappings = memory_source(roots->source.memory)->mappings;
    Process *process = roots->audit->process;

    g_hash_table_foreach_remove(roots->audit->thread_stacks, add_or_forget_stack, roots);
    for (guint i = 0; i < mappings->len; i++) {
        const Mapping *mapping = &g_array_index(mappings, Mapping, i);

        if (strcmp(mapping->path, "[stack]") == 0)
            add_stack(roots, (ThreadStack){ mapping->start, mapping->end, mapping->end,
                                            process_thread(process, process->pid) });
    }
    g_array_sort(roots->stacks, by_address);
}

static void add_quarantined(void *data, uint64_t address, uint64_t value)
{
    (void)address;
    g_hash_table_add(data, (void *)value);
}

Roots *roots_new(Audit *audit, const RootSource *source)
{
    Roots *roots = g_new(Roots, 1);

    *roots =
        (Roots){ audit, *source, audit_word_size(audit),
                 g_array_new(false, false, sizeof(ThreadStack)), g_hash_table_new(NULL, NULL) };
    find_stacks(roots);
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

static int compare_to_stack(const void *key, const void *element)
{
    const uint64_t address = *(const uint64_t *)key;
    const ThreadStack *stack = element;

    return address < stack->lowest ? -1 : address >= stack->end;
}

static const ThreadStack *stack_at(const Roots *roots, uint64_t address)
{
    return roots->stacks->len ? bsearch(&address, roots->stacks->data, roots->stacks->len,
                                        sizeof(ThreadStack), compare_to_stack)
                              : NULL;
}

static Hold hold_of_stack(const ThreadStack *stack, uint64_t address)
{
    if (!stack->thread || address < stack->live)
        return HOLD_NONE;
    if (address >= stack->first_frame)
        return HOLD_LIBRARY;
    return stack->live ? HOLD_STACK : HOLD_UNSURE;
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

static Hold hold_of_module(const Roots *roots, const Module *module, uint64_t address,
                           uint64_t value, const GraphNode *node)
{
    const bool is_libc = g_strcmp0(elf_image_facts(module->image)->soname, "libc.so.6") == 0;

    if (module->is_agent || (is_libc && is_arena_pointer(roots, address, value, node)))
        return HOLD_NONE;
    /* Both remember addresses of libraries that are gone, where a mapping can be now. */
    if ((is_libc || image_is_loader(module->image)) && roots->is_mapping(node))
        return HOLD_NONE;
    return module->plugin ? HOLD_LIBRARY : HOLD_HOST;
}

static Hold hold_of_block(const Roots *roots, uint64_t address, uint64_t value,
                          const GraphNode *node)
{
    const Stacks *stacks = roots->audit->parts->stacks;
    const Memory *memory = roots->source.memory;
    ProcessHeap *heap = roots->audit->process->heap;
    const Block *block = heap ? block_table_find(process_heap_blocks(heap), roots->block) : NULL;

    /* Unless it is cached, it came or went about the time of the snapshot, or is the agent's. */
    if (!block)
        return glibc_heap_is_cached(memory, roots->block) ? HOLD_NONE : HOLD_LIBRARY;
    if (address == roots->block && value != node->start && glibc_heap_is_cached(memory, address))
        return HOLD_NONE;

    const StackId stack = process_heap_stack(heap, block);
    if (origin_is_loader(stacks, stack))
        return roots->is_mapping(node) ? HOLD_NONE : HOLD_LIBRARY;
    return stacks_plugin(stacks, stack) && !block->mark ? HOLD_LIBRARY : HOLD_HOST;
}

static Hold hold_of(void *data, uint64_t address, uint64_t value, const GraphNode *node)
{
    const Roots *roots = data;
    const ThreadStack *stack = stack_at(roots, address);
    const Load *load = address_space_load_at(roots->audit->process->space, address);

    if (stack)
        return roots->is_mapping(node) && value != node->start ? HOLD_NONE
                                                               : hold_of_stack(stack, address);
    if (load)
        return hold_of_module(roots, load->module, address, value, node);
    return roots->block ? hold_of_block(roots, address, value, node) : HOLD_HOST;
}

static void add_block(void *data, uint64_t start, uint64_t end)
{
    Roots *roots = data;

    roots->block = start;
    if (!g_hash_table_contains(roots->quarantined, (void *)start))
        graph_add_roots(roots->graph, start, end, hold_of, roots);
}

static void add_other(void *data, uint64_t start, uint64_t end)
{
    Roots *roots = data;

    roots->block = 0;
    graph_add_roots(roots->graph, start, end, hold_of, roots);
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

/* A snapshot lacks what is marked MADV_DONTFORK or MADV_WIPEONFORK: that is read from the host. */
static void add_uncopied(Roots *roots)
{
    MemorySource host = *memory_source(roots->source.memory);
    g_autofree char *smaps = procfs_read(roots->audit->waiting, "smaps", NULL);
    g_autoptr(GArray) mappings = procfs_mappings(roots->audit->waiting);
    const Mapping *mapping = NULL;
    char *rest = smaps, *end;

    host.pid = host.original;
    host.fd = address_space_memory(roots->audit->process->space);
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
            audit_blind_spot(roots->audit, "unscanned_memory", 0,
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
    Audit *audit = roots->audit;
    const ThreadStack *stack = stack_at(roots, holder);
    const Load *load = address_space_load_at(audit->process->space, holder);

    if (stack)
        return holder < stack->first_frame ? "a thread's stack" : "a thread's own variables";
    if (!load)
        return "memory of the host or of another library";

    const char *name = audit_name(audit, load->module, holder - load->bias);
    const char *file = basename(load->module->path);
    return g_str_has_prefix(name, file) ? audit_keep(audit, "the static at %s", name)
                                        : audit_keep(audit, "`%s` in %s", name, file);
}
