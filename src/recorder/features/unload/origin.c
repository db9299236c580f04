#include "recorder/features/unload/origin.h"

static const Module *leaf_module(const Stacks *stacks, StackId stack)
{
    return stacks_get_frame(stacks, stacks_leaf(stacks, stack))->module;
}

bool origin_is_loader(const Stacks *stacks, StackId stack)
{
    const Module *module = leaf_module(stacks, stack);

    return module && module->image && image_is_loader(module->image);
}

static const Module *loaders_caller(const Stacks *stacks, StackId stack)
{
    while (origin_is_loader(stacks, stack))
        stack = stacks_parent(stacks, stack);
    return leaf_module(stacks, stack);
}

static bool soname_begins(const Module *module, const char *prefix)
{
    const char *soname = module && module->image ? elf_image_facts(module->image)->soname : NULL;

    return soname && g_str_has_prefix(soname, prefix);
}

bool origin_is_loader_table(const Stacks *stacks, StackId stack)
{
    return origin_is_loader(stacks, stack) &&
           soname_begins(loaders_caller(stacks, stack), "libc.so");
}

/* These keep no descriptor, thread or mapping for themselves: what they make is their caller's. */
static bool is_runtime(const Module *module)
{
    return soname_begins(module, "libc.so") || soname_begins(module, "libc++") ||
           soname_begins(module, "libstdc++.so");
}

static bool departs(const Departure *departure, const Module *module)
{
    if (module && module->role == MODULE_GENERATED)
        module = module->plugin;
    return module && stays_find_module(departure->stays, module);
}

static bool is_cut(Stacks *stacks, StackId stack)
{
    const FrameId marker = stacks_marker(stacks, MARKER_TRUNCATED);

    for (; stack.value; stack = stacks_parent(stacks, stack))
        if (stacks_leaf(stacks, stack).value == marker.value)
            return true;
    return false;
}

/* With no frame of a plugin itself, as in a dependency's constructor, the dependency must go. */
static bool owner_departs(const Departure *departure, StackId stack)
{
    const Stacks *stacks = departure->audit->parts->stacks;
    bool dependency_departs = false;

    for (; stack.value; stack = stacks_parent(stacks, stack)) {
        const Module *module = leaf_module(stacks, stack);

        if (module && module->plugin && module->role != MODULE_DEPENDENCY)
            return departs(departure, module);
        /* The host may use a runtime that a plugin brought in. */
        dependency_departs |=
            departs(departure, module) && !(departure->at_exit && is_runtime(module));
    }
    return dependency_departs;
}

static Origin find_origin(const Departure *departure, StackId stack)
{
    Stacks *stacks = departure->audit->parts->stacks;
    StackId maker = stack;

    if (origin_is_loader(stacks, stack))
        return !departure->at_exit && departs(departure, loaders_caller(stacks, stack))
                   ? ORIGIN_THREAD_DATA
                   : ORIGIN_ELSEWHERE;
    if (!stacks_plugin(stacks, stack))
        return is_cut(stacks, stack) ? ORIGIN_UNKNOWN : ORIGIN_ELSEWHERE;
    if (!stacks_selected(stacks, stack) || !owner_departs(departure, stack))
        return ORIGIN_ELSEWHERE;
    while (is_runtime(leaf_module(stacks, maker)))
        maker = stacks_parent(stacks, maker);
    return departs(departure, leaf_module(stacks, maker)) ? ORIGIN_OWN : ORIGIN_ON_BEHALF;
}

Origin origin_of(const Departure *departure, StackId stack)
{
    void *key = GUINT_TO_POINTER(stack.value);
    Origin origin = GPOINTER_TO_UINT(g_hash_table_lookup(departure->origins, key));

    if (!origin) {
        origin = find_origin(departure, stack);
        g_hash_table_insert(departure->origins, key, GUINT_TO_POINTER(origin));
    }
    return origin;
}

Charge origin_charge(const Departure *departure, StackId stack)
{
    Module *plugin = stacks_plugin(departure->audit->parts->stacks, stack);
    const Stay *stay = stays_find_module(departure->stays, plugin);
    Charge charge = stay ? stay_charge(stay, departure->time)
                         : audit_charge(departure->audit, plugin, departure->time);

    charge.flags = (departure->at_exit ? FINDING_AT_EXIT : 0) |
                   (origin_of(departure, stack) == ORIGIN_ON_BEHALF ? FINDING_ON_BEHALF : 0);
    return charge;
}
