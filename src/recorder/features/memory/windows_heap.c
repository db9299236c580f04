/* Has the agent probe the functions behind every Windows heap and VirtualAlloc. They lie in the
 * loader's DLL, so malloc and new reach them from any C runtime, also a static one. */
#include "recorder/features/memory/memory.h"
#include "wire/windows.h"

typedef struct {
    const char *name;
    ProbeKind kind;
    WindowsAction action;
    unsigned argument_count;
    bool is_optional;   /* an older Wine lacks it */
    bool is_for_checks; /* it changes no block */
} HeapFunction;

static const HeapFunction heap_functions[] = {
    { "RtlAllocateHeap", PROBE_WINDOWS_HEAP, WINDOWS_HEAP_ALLOCATE, 3 },
    { "RtlFreeHeap", PROBE_WINDOWS_HEAP, WINDOWS_HEAP_FREE, 3 },
    { "RtlReAllocateHeap", PROBE_WINDOWS_HEAP, WINDOWS_HEAP_RESIZE, 4 },
    { "RtlSizeHeap", PROBE_WINDOWS_HEAP, WINDOWS_HEAP_SIZE, 3, .is_for_checks = true },
    { "RtlCreateHeap", PROBE_WINDOWS_HEAP, WINDOWS_HEAP_CREATE, 6 },
    { "RtlDestroyHeap", PROBE_WINDOWS_HEAP, WINDOWS_HEAP_DESTROY, 1 },
    { "NtAllocateVirtualMemory", PROBE_WINDOWS_MEMORY, WINDOWS_MEMORY_ALLOCATE, 6 },
    { "NtAllocateVirtualMemoryEx", PROBE_WINDOWS_MEMORY, WINDOWS_MEMORY_ALLOCATE_EX, 7,
      .is_optional = true },
    { "NtFreeVirtualMemory", PROBE_WINDOWS_MEMORY, WINDOWS_MEMORY_FREE, 4 },
};

typedef struct {
    MemoryContext context;
    GHashTable *followed; /* each Process whose heaps have their probes */
} WindowsHeaps;

static void choose(void *data, ProbePlan *plan, Process *process, const Load *load)
{
    const WindowsHeaps *heaps = data;
    Probe probes[G_N_ELEMENTS(heap_functions)];
    unsigned count = 0;

    if (process->is_service || !module_has(load->module, TRAIT_WINDOWS_LOADER))
        return;
    for (size_t i = 0; i < G_N_ELEMENTS(heap_functions); i++) {
        const HeapFunction *function = &heap_functions[i];
        ImageSymbol symbol;

        if (function->is_for_checks && !heaps->context.options->check)
            continue;
        if (image_find_symbol(load->module->image, function->name, &symbol))
            probes[count++] = (Probe){ symbol.address,
                                       symbol.size,
                                       function->name,
                                       function->kind,
                                       { function->action, load->start, load->end - load->start },
                                       .argument_count = function->argument_count };
        else if (!function->is_optional)
            return;
    }
    probe_plan_add(plan, probes, count);
}

static void on_installed(void *data, Process *process, const Load *load, const char *refusal)
{
    WindowsHeaps *heaps = data;

    (void)load;
    if (refusal)
        return;
    g_hash_table_add(heaps->followed, process);
    if (heaps->context.options->guard)
        emitter_blind_spot(heaps->context.emitter, BLIND_NO_GUARD,
                           "--guard does not cover Windows' heaps. The default checks were used "
                           "instead, which find bad writes later and most bad reads never");
    if (heaps->context.options->realtime)
        emitter_add_blind_spot(heaps->context.emitter, &(BlindSpot){ BLIND_WINDOWS_REALTIME });
}

/* Wine's launcher runs itself again before it has loaded any DLL. */
static void on_stopping(void *data, Process *process, Ending ending)
{
    WindowsHeaps *heaps = data;

    if (!g_hash_table_remove(heaps->followed, process) && ending != ENDING_EXEC && process->key &&
        !process->is_service && !process->is_forked && address_space_runs_windows(process->space))
        emitter_add_blind_spot(heaps->context.emitter, &(BlindSpot){ BLIND_WINDOWS_HEAP });
}

static void free_heaps(void *data)
{
    g_hash_table_unref(((WindowsHeaps *)data)->followed);
    g_free(data);
}

Observer windows_heap_observer(const MemoryContext *context, Probes *probes)
{
    WindowsHeaps *heaps = g_new(WindowsHeaps, 1);

    *heaps = (WindowsHeaps){ *context, g_hash_table_new(NULL, NULL) };
    probes_add_client(probes,
                      &(ProbeClient){ choose, on_installed, heaps, FEATURE_HEAP | FEATURE_CHECK,
                                      .is_for_windows = true });
    return (Observer){ .stopping = on_stopping, .free = free_heaps, .data = heaps };
}
