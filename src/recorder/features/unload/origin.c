#include "recorder/features/unload/origin.h"

#include "recorder/hosts/conventions.h"

const Module *origin_module(const Stacks *stacks, StackId stack)
{
    return stacks_get_frame(stacks, stacks_leaf(stacks, stack))->module;
}

const char *origin_function(const Stacks *stacks, StackId stack)
{
    const Frame *frame = stacks_get_frame(stacks, stacks_leaf(stacks, stack));
    ImageSymbol symbol;

    return frame->module && frame->module->image &&
                   image_symbol_at(frame->module->image, frame->address, &symbol)
               ? symbol.name
               : NULL;
}

FrameId origin_function_start(Stacks *stacks, StackId stack)
{
    const Frame frame = *stacks_get_frame(stacks, stacks_leaf(stacks, stack));
    uint64_t start;

    return frame.module && frame.module->image &&
                   image_function_start(frame.module->image, frame.address, &start)
               ? stacks_frame(stacks, frame.module, start)
               : stacks_leaf(stacks, stack);
}

bool origin_is_loader(const Stacks *stacks, StackId stack)
{
    return module_has(origin_module(stacks, stack), TRAIT_LOADER);
}

StackId origin_skip(const Stacks *stacks, StackId stack, Traits traits)
{
    while (module_has(origin_module(stacks, stack), traits))
        stack = stacks_parent(stacks, stack);
    return stack;
}

static const Module *loaders_caller(const Stacks *stacks, StackId stack)
{
    return origin_module(stacks, origin_skip(stacks, stack, TRAIT_LOADER));
}

bool origin_is_loader_table(const Stacks *stacks, StackId stack)
{
    return origin_is_loader(stacks, stack) &&
           module_has(loaders_caller(stacks, stack), TRAIT_LIBC_PART);
}

bool origin_is_system(const Stacks *stacks, StackId stack, Traits passed_on_by)
{
    return module_has(origin_module(stacks, origin_skip(stacks, stack, passed_on_by)),
                      TRAIT_SYSTEM_DLL | TRAIT_WINDOWS_RUNTIME);
}

bool origin_is_system_table(const Stacks *stacks, StackId stack)
{
    for (; module_has(origin_module(stacks, stack), TRAIT_SYSTEM_DLL);
         stack = stacks_parent(stacks, stack))
        if (follows_convention(origin_function(stacks, stack), CONVENTION_KEEPS_FOR_SYSTEM))
            return true;
    return false;
}

static bool is_unloaded(const Unload *unload, const Module *module)
{
    if (module && module->role == MODULE_GENERATED)
        module = module->plugin;
    return module && instances_find_module(unload->instances, module);
}

static bool is_cut(Stacks *stacks, StackId stack)
{
    const FrameId marker = stacks_marker(stacks, MARKER_TRUNCATED);

    for (; stack.value; stack = stacks_parent(stacks, stack))
        if (stacks_leaf(stacks, stack).value == marker.value)
            return true;
    return false;
}

/* With no frame of a plugin itself, the stack is a dependency's own, and that must go. At exit, one
 * that has stayed still owns what its constructor made, and all that outlived its plugin. */
static bool owner_is_unloaded(const Unload *unload, StackId stack)
{
    const Stacks *stacks = unload->check->context->stacks;
    bool dependency_is_unloaded = false, is_constructor = false;

    for (; stack.value; stack = stacks_parent(stacks, stack)) {
        const Module *module = origin_module(stacks, stack);

        if (module && module->plugin && module->role != MODULE_DEPENDENCY)
            return is_unloaded(unload, module);
        /* The host may use a runtime that a plugin brought in. */
        dependency_is_unloaded |= is_unloaded(unload, module) &&
                                  !(unload->at_exit && (module_has(module, TRAIT_ACTS_FOR_CALLER) ||
                                                        !is_unloaded(unload, module->plugin)));
        is_constructor |= origin_is_loader(stacks, stack);
    }
    return dependency_is_unloaded && !(unload->at_exit && is_constructor);
}

static Origin find_origin(const Unload *unload, StackId stack)
{
    Stacks *stacks = unload->check->context->stacks;

    if (origin_is_loader(stacks, stack))
        return !unload->at_exit && is_unloaded(unload, loaders_caller(stacks, stack))
                   ? ORIGIN_THREAD_DATA
                   : ORIGIN_ELSEWHERE;
    if (origin_is_system_table(stacks, stack))
        return ORIGIN_ELSEWHERE;
    if (!stacks_plugin(stacks, stack))
        return is_cut(stacks, stack) ? ORIGIN_UNKNOWN : ORIGIN_ELSEWHERE;
    if (!owner_is_unloaded(unload, stack))
        return ORIGIN_ELSEWHERE;

    const StackId maker = origin_skip(stacks, stack, TRAIT_ACTS_FOR_CALLER);
    return is_unloaded(unload, origin_module(stacks, maker)) ? ORIGIN_OWN : ORIGIN_ON_BEHALF;
}

Origin origin_of(const Unload *unload, StackId stack)
{
    void *key = GUINT_TO_POINTER(stack.value);
    Origin origin = GPOINTER_TO_UINT(g_hash_table_lookup(unload->origins, key));

    if (!origin) {
        origin = find_origin(unload, stack);
        g_hash_table_insert(unload->origins, key, GUINT_TO_POINTER(origin));
    }
    return origin;
}

Blame origin_blame(const Unload *unload, StackId stack)
{
    Module *plugin = stacks_plugin(unload->check->context->stacks, stack);
    const LoadInstance *instance = instances_find_module(unload->instances, plugin);
    Blame blame = instance ? instance_blame(instance, unload->time)
                           : check_blame(unload->check, plugin, unload->time);

    blame.flags = (unload->at_exit ? FINDING_AT_EXIT : 0) |
                  (origin_of(unload, stack) == ORIGIN_ON_BEHALF ? FINDING_ON_BEHALF : 0);
    return blame;
}
