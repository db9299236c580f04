#include "recorder/features/calls/unsafe.h"

#include "recorder/hosts/libc.h"
#include "recorder/modules/allocators.h"
#include "wire/calls.h"

typedef struct {
    GArray *probes;
    const Load *load;
    bool reports;
    bool is_allocators_front; /* the allocation functions that plugins reach are this module's */
    bool has_operators;       /* so are operators new and delete, which need not call those */
    bool is_known_allocator;  /* whose own probes come first, and report too */
} UnsafeSearch;

static bool exports(const Module *module, const char *name)
{
    return module->image && image_exports(module->image, name);
}

static bool has_allocator_with_operators(const Process *process)
{
    for (EACH_LOAD(load, process->space))
        if (!load->module->is_agent && exports(load->module, "malloc") &&
            exports(load->module, "_ZdlPv"))
            return true;
    return false;
}

static bool has_known_malloc(const Module *module)
{
    const AllocatorSet defined = allocators_in_module(module);

    for (unsigned i = 0; i < known_allocator_count; i++)
        if (defined >> i & 1 && known_allocators[i].kind == POOL_KIND_MALLOC &&
            known_allocators[i].functions)
            return true;
    return false;
}

static const LibcFunction *function_named(const UnsafeSearch *search, const char *name)
{
    static const char prefix[] = "plugprof_"; /* of a hook that cannot have its function's name */
    static const char *const operators[][2] = {
        { "_Znw", "new" }, { "_Zna", "new[]" }, { "_ZdlPv", "delete" }, { "_ZdaPv", "delete[]" }
    };

    for (size_t i = 0; search->has_operators && i < G_N_ELEMENTS(operators); i++)
        if (g_str_has_prefix(name, operators[i][0]))
            return libc_function_named(operators[i][1]);
    if (search->load->module->is_agent && g_str_has_prefix(name, prefix))
        name += strlen(prefix);
    return libc_function_named(name);
}

static bool is_wanted(const UnsafeSearch *search, const LibcFunction *function)
{
    const Module *module = search->load->module;

    /* A call is to be counted once. */
    if (function->size_factors[0])
        return search->is_allocators_front;
    if (!module->is_agent && search->is_allocators_front)
        return search->reports && function->harmless_if_0;
    return function->harm && (search->reports || function->acts_for_caller) &&
           (module->is_agent || !function->is_probed_in_agent_only);
}

/* Each version of a symbol is a function of its own. */
static bool add_if_unsafe(const ImageSymbol *symbol, void *data)
{
    const UnsafeSearch *search = data;
    const LibcFunction *function = function_named(search, symbol->name);
    const Load *load = search->load;

    if (symbol->is_function && symbol->is_exported && is_wanted(search, function)) {
        const UnsafeProbe unsafe = { search->reports ? function->number : 0,
                                     { function->size_factors[0], function->size_factors[1] },
                                     function->harmless_if_0,
                                     function->acts_for_caller,
                                     load->start,
                                     search->has_operators && load->module->is_agent
                                         ? load->end - load->start
                                         : 0 };
        Probe probe = { symbol->address, symbol->size, symbol->name, PROBE_UNSAFE_CALL,
                        .is_optional = search->is_known_allocator };

        memcpy(probe.data, &unsafe, sizeof unsafe);
        g_array_append_val(search->probes, probe);
    }
    return true;
}

/* Of the names for one address, the first in the list is the one to show. */
static int in_order_of_list(const void *a, const void *b)
{
    return (int)((const UnsafeProbe *)((const Probe *)a)->data)->number -
           (int)((const UnsafeProbe *)((const Probe *)b)->data)->number;
}

static void add_allocators_own(const ImageSymbol *symbol, AllocatorSignature signature, void *data)
{
    const UnsafeSearch *search = data;
    const Load *load = search->load;
    const bool frees = signature.action == POOL_FREED;
    const UnsafeProbe unsafe = { frees ? UNSAFE_OTHER_FREE : UNSAFE_OTHER_MALLOC,
                                 .harmless_if_0 = frees ? signature.address : 0,
                                 .own_start = load->start, .own_size = load->end - load->start };
    Probe probe = { symbol->address, symbol->size, symbol->name, PROBE_UNSAFE_CALL };

    memcpy(probe.data, &unsafe, sizeof unsafe);
    if (symbol->is_exported &&
        (frees || signature.action == POOL_ALLOCATED || signature.action == POOL_RESIZED))
        g_array_append_val(search->probes, probe);
}

/* A library behind the agent's malloc can also be called by names that no hook has, as mi_malloc.
 */
static void search_shared_allocator(UnsafeSearch *search)
{
    const Allocator *allocator = allocator_exported_by(search->load->module);

    if (allocator)
        allocator_foreach_function(allocator, search->load->module, add_allocators_own, search);
}

/* What the agent stands in for is probed there, as its calls into libc are not reported. Only a
 * program's own allocator comes before it. */
void unsafe_add_probes(ProbePlan *plan, const Process *process, const Load *load, bool reports)
{
    const Module *module = load->module;
    const bool is_program = module->image && image_facts(module->image)->is_program;
    const bool is_front = module->is_agent || (reports && is_program && exports(module, "malloc"));
    const bool has_unsafe = is_front || module_has(module, TRAIT_LIBC_PART | TRAIT_LOADER);

    if (!has_unsafe && (!reports || module->plugin || !exports(module, "malloc")))
        return;

    g_autoptr(GArray) probes = g_array_new(false, false, sizeof(Probe));
    UnsafeSearch search = { probes,
                            load,
                            reports,
                            is_front,
                            is_front && has_allocator_with_operators(process),
                            is_front && is_program && has_known_malloc(module) };

    if (has_unsafe)
        image_foreach_symbol(module->image, add_if_unsafe, &search);
    else
        search_shared_allocator(&search);
    g_array_sort(probes, in_order_of_list);
    for (guint i = 0; i < probes->len; i++)
        probe_plan_add(plan, &g_array_index(probes, Probe, i), 1);
}

char *unsafe_describe(uint64_t number)
{
    if (number == UNSAFE_OTHER_MALLOC || number == UNSAFE_OTHER_FREE)
        return g_strdup_printf("an allocator other than libc's %s memory",
                               number == UNSAFE_OTHER_MALLOC ? "allocates" : "frees");

    const LibcFunction *function = libc_function_numbered(number);

    return function->harm ? g_strdup_printf("`%s` %s", function->name, function->harm) : NULL;
}
