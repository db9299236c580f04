#include "recorder/features/calls/unsafe.h"

#include "recorder/hosts/libc.h"
#include "wire/calls.h"

typedef struct {
    GArray *probes;
    bool reports, is_in_agent;
} UnsafeSearch;

static bool is_wanted(const UnsafeSearch *search, const LibcFunction *function)
{
    /* The agent's allocation functions come first, and a call is to be counted once. */
    if (function->size_factors[0])
        return search->is_in_agent;
    return function->harm && (search->reports || function->acts_for_caller) &&
           (search->is_in_agent || !function->is_probed_in_agent_only);
}

/* Each version of a symbol is a function of its own. */
static bool add_if_unsafe(const ImageSymbol *symbol, void *data)
{
    const UnsafeSearch *search = data;
    const LibcFunction *function = libc_function_named(symbol->name);

    if (symbol->is_function && symbol->is_exported && is_wanted(search, function)) {
        const UnsafeProbe unsafe = { search->reports ? function->number : 0,
                                     { function->size_factors[0], function->size_factors[1] },
                                     function->harmless_if_0,
                                     function->acts_for_caller };
        Probe probe = { symbol->address, symbol->size, symbol->name, PROBE_UNSAFE_CALL };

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

/* What the agent stands in for is probed there, as its calls into libc are not reported. */
void unsafe_add_probes(ProbePlan *plan, const Module *module, bool reports)
{
    if (!module->is_agent && !module_has(module, TRAIT_LIBC_PART | TRAIT_LOADER))
        return;

    g_autoptr(GArray) probes = g_array_new(false, false, sizeof(Probe));

    image_foreach_symbol(module->image, add_if_unsafe,
                         &(UnsafeSearch){ probes, reports, module->is_agent });
    g_array_sort(probes, in_order_of_list);
    for (guint i = 0; i < probes->len; i++)
        probe_plan_add(plan, &g_array_index(probes, Probe, i), 1);
}

char *unsafe_describe(uint64_t number)
{
    const LibcFunction *function = libc_function_numbered(number);

    return function->harm ? g_strdup_printf("`%s` %s", function->name, function->harm) : NULL;
}
