#include "recorder/accounting/heap/mappings.h"

#include <inttypes.h>
#include <string.h>

#include "recorder/features/memory/memory.h"
#include "recorder/modules/inlined_allocators.h"

/* A plugin that still has this much mapped at the end may be handing it out in blocks. */
enum { LARGE_ARENA = 8 << 20 };

/* Whose memory the mappings are that a stack makes. 0 is not known yet. */
typedef enum { MAPPER_CALLER = 1, MAPPER_MALLOC, MAPPER_FOLLOWED } Mapper;

typedef struct {
    MemoryContext context;
    GHashTable *moving;  /* Thread -> the HeapMapping that its mremap has just given up */
    GHashTable *mappers; /* a FrameId -> its Mapper */
} Mappings;

static const Frame *leaf_of(const Mappings *mappings, StackId stack)
{
    const Stacks *stacks = mappings->context.stacks;

    return stacks_get_frame(stacks, stacks_leaf(stacks, stack));
}

static bool maps_for_followed_allocator(const Mappings *mappings, const Module *module,
                                        const char *function)
{
    for (unsigned i = 0; i < known_allocator_count; i++) {
        const char *const *part = known_allocators[i].mappers;

        for (; mappings->context.options->allocators >> i & 1 && part && *part; part++)
            if (strstr(function, *part) && !inlined_allocator_escapes(&known_allocators[i], module))
                return true;
    }
    return false;
}

/* An allocator also maps memory outside its probed functions: in its constructor, on its own
 * threads, and in calls of malloc that sampling skips. */
static Mapper find_mapper(const Mappings *mappings, const Frame *frame)
{
    const Module *module = frame->module;
    ImageSymbol symbol;

    if (!module || !module->image)
        return MAPPER_CALLER;
    if (!module->plugin && module_soname(module) && module_has(module, TRAIT_EXPORTS_MALLOC))
        return MAPPER_MALLOC;
    if (mappings->context.options->allocators &&
        image_symbol_at(module->image, frame->address, &symbol) &&
        maps_for_followed_allocator(mappings, frame->module, symbol.name))
        return MAPPER_FOLLOWED;
    return MAPPER_CALLER;
}

static Mapper mapper_of(Mappings *mappings, StackId stack)
{
    void *key = GUINT_TO_POINTER(stacks_leaf(mappings->context.stacks, stack).value);
    Mapper mapper = GPOINTER_TO_UINT(g_hash_table_lookup(mappings->mappers, key));

    if (!mapper) {
        mapper = find_mapper(mappings, leaf_of(mappings, stack));
        g_hash_table_insert(mappings->mappers, key, GUINT_TO_POINTER(mapper));
    }
    return mapper;
}

static void note_unmapped(Mappings *mappings, Thread *thread, const MappingNote *note)
{
    ProcessHeap *heap = thread->process->heap;
    const HeapMapping *old = heap ? heap_mappings_find(heap, note->start) : NULL;

    if (old && note->flags & MAPPING_MOVED)
        g_hash_table_insert(mappings->moving, thread, g_memdup2(old, sizeof *old));
    else if (note->flags & MAPPING_MOVED)
        g_hash_table_remove(mappings->moving, thread);
    if (heap && note->flags & MAPPING_FOR_HEAP)
        heap_mappings_free_blocks(mappings->context.heap, heap, note->start, note->size);
    if (heap)
        heap_mappings_remove(mappings->context.heap, heap, note->start, note->start + note->size);
}

static void note_mapped(Mappings *mappings, Thread *thread, const MappingNote *note, StackId stack)
{
    HeapAccounting *accounting = mappings->context.heap;
    ProcessHeap *heap = heap_accounting_heap(accounting, thread->process);
    g_autofree HeapMapping *old = NULL;

    if (note->flags & MAPPING_MOVED)
        g_hash_table_steal_extended(mappings->moving, thread, NULL, (void **)&old);
    if (!stack.value || !(old || note->flags & MAPPING_ANONYMOUS)) {
        heap_mappings_remove(accounting, heap, note->start, note->start + note->size);
        return;
    }

    const Mapper mapper = note->flags & (MAPPING_EARLY | MAPPING_FOR_HEAP)
                              ? MAPPER_MALLOC
                              : mapper_of(mappings, stack);
    HeapMapping mapping = {
        .is_allocators =
            note->flags & (MAPPING_FOR_POOL | MAPPING_FOR_MALLOC) || mapper != MAPPER_CALLER,
        .is_mallocs = note->flags & MAPPING_FOR_MALLOC || mapper == MAPPER_FOLLOWED,
        .is_host_mallocs = mapper == MAPPER_MALLOC,
        .is_code = note->flags & MAPPING_EXECUTABLE,
    };
    if (old)
        mapping = *old;
    mapping.start = note->start;
    mapping.end = note->start + note->size;
    mapping.site = heap_accounting_site(accounting, thread, stack, false);
    heap_mappings_add(accounting, heap, mapping);
}

static void on_note(void *data, Thread *thread, const AgentNote *note)
{
    if (thread->process->stopped)
        return;
    if (note->kind == NOTE_UNMAPPED)
        note_unmapped(data, thread, &note->payload.mapping);
    else if (note->kind == NOTE_MAPPED || note->kind == NOTE_MAPPED_FIXED)
        note_mapped(data, thread, &note->payload.mapping, note->stack);
}

typedef struct {
    const Mappings *mappings;
    const ProcessHeap *heap;
    GHashTable *bytes; /* Module -> what its own code has mapped */
} OwnMappings;

static void add_if_plugins(const HeapMapping *mapping, void *data)
{
    const OwnMappings *own = data;
    Module *module =
        leaf_of(own->mappings, process_heap_site_stack(own->heap, mapping->site))->module;

    if (module && module->plugin && module->selected && !mapping->is_allocators &&
        !mapping->is_code)
        g_hash_table_insert(own->bytes, module,
                            (void *)((uintptr_t)g_hash_table_lookup(own->bytes, module) +
                                     mapping->end - mapping->start));
}

static void on_stopping(void *data, Process *process, Ending ending)
{
    Mappings *mappings = data;
    g_autoptr(GHashTable) bytes = g_hash_table_new(NULL, NULL);

    (void)ending;
    if (!process->heap)
        return;
    heap_mappings_foreach(process->heap, add_if_plugins,
                          &(OwnMappings){ mappings, process->heap, bytes });
    /* What an unloaded plugin has left mapped is a finding, whatever is in it. */
    for (EACH_LOAD(load, process->space)) {
        const Module *module = load->module;

        if ((uintptr_t)g_hash_table_lookup(bytes, module) >= LARGE_ARENA)
            emitter_blind_spot(
                mappings->context.emitter, BLIND_MAPPED_BY_PLUGIN,
                "%s maps memory itself, which counts only as mapped_space. If it hands that out in "
                "blocks, name its functions with --alloc-function and --free-function",
                basename(module->path));
    }
}

static void free_mappings(void *data)
{
    Mappings *mappings = data;

    g_hash_table_unref(mappings->moving);
    g_hash_table_unref(mappings->mappers);
    g_free(mappings);
}

Observer mappings_observer(const MemoryContext *context)
{
    Mappings *mappings = g_new(Mappings, 1);

    *mappings = (Mappings){ *context, g_hash_table_new_full(NULL, NULL, NULL, g_free),
                            g_hash_table_new(NULL, NULL) };
    return (Observer){
        .note = on_note, .stopping = on_stopping, .free = free_mappings, .data = mappings
    };
}
