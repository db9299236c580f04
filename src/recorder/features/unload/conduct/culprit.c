#include "recorder/features/unload/conduct/culprit.h"

#include <string.h>

#include "recorder/features/memory/jumps.h"
#include "recorder/features/unload/conduct/offers.h"
#include "recorder/features/unload/origin.h"
#include "recorder/hosts/conventions.h"
#include "recorder/hosts/libc.h"

typedef struct Culprits {
    GHashTable *by_stack; /* StackId -> Module, or NULL */
    StackId forked;       /* the latest fork */
    const Module *forker; /* the plugin that made this process, or NULL */
} Culprits;

static void start_check(ProcessCheck *check)
{
    check->culprits = check_new_state(check, sizeof(Culprits));
    check->culprits->by_stack = check_new_table(check, NULL);
}

static bool is_plugins(const Module *module)
{
    return module && module->plugin && !module_has(module, TRAIT_ACTS_FOR_CALLER);
}

static bool has_module(const Stacks *stacks, StackId stack, const Module *module)
{
    while (stack.value && origin_module(stacks, stack) != module)
        stack = stacks_parent(stacks, stack);
    return stack.value;
}

/* The part of the stack that ends in the innermost frame of a plugin or its dependency. */
static StackId innermost_of_plugin(const Stacks *stacks, StackId stack)
{
    while (stack.value && !is_plugins(origin_module(stacks, stack)))
        stack = stacks_parent(stacks, stack);
    return stack;
}

static bool is_host(const ProcessCheck *check, const Module *module, StackId plugins_call)
{
    const GPtrArray *loads = address_space_loads(check->process->space);

    return !module || module->role == MODULE_GENERATED ||
           (loads->len && module == ((const Load *)loads->pdata[0])->module) ||
           module_has(module, TRAIT_RUNS_SCRIPTS) ||
           has_module(check->context->stacks, plugins_call, module);
}

static Module *find_culprit(const ProcessCheck *check, StackId stack)
{
    const Stacks *stacks = check->context->stacks;
    const StackId call = innermost_of_plugin(stacks, stack);

    if (!call.value)
        return NULL;
    for (; stack.value != call.value; stack = stacks_parent(stacks, stack)) {
        const Module *module = origin_module(stacks, stack);

        if (!module_has(module, TRAIT_ACTS_FOR_CALLER) && is_host(check, module, call))
            return NULL;
    }
    return stacks_plugin(stacks, call);
}

Module *culprit_of(ProcessCheck *check, StackId stack)
{
    void *key = GUINT_TO_POINTER(stack.value), *plugin;

    if (!stacks_plugin(check->context->stacks, stack))
        return NULL;
    if (!g_hash_table_lookup_extended(check->culprits->by_stack, key, NULL, &plugin)) {
        plugin = find_culprit(check, stack);
        g_hash_table_insert(check->culprits->by_stack, key, plugin);
    }
    return plugin == check->culprits->forker ? NULL : plugin;
}

static bool has_jump_to_setter(ProcessCheck *check, const Module *plugin)
{
    g_autofree char *key = g_strdup_printf("jumps %u", plugin->index);
    GArray *jumps = g_datalist_get_data(check->run_states, key);

    if (!jumps) {
        jumps = plugin_jumps_find(check->process->space, plugin);
        g_datalist_set_data_full(check->run_states, key, jumps, (GDestroyNotify)g_array_unref);
    }
    for (guint i = 0; i < jumps->len; i++)
        if (libc_function_named(g_array_index(jumps, PluginJump, i).target)->changes_state)
            return true;
    return false;
}

bool culprit_may_have_jumped(ProcessCheck *check, const Module *plugin, StackId stack)
{
    const GPtrArray *loads = address_space_loads(check->process->space);
    bool is_unpatched = check->context->shared->features & WIRE_NO_PATCH;

    if (!plugin || !plugin->image)
        return false;
    for (guint i = 0; i < loads->len; i++) {
        const Load *load = loads->pdata[i];

        is_unpatched |= load->module == plugin && load->probe_state < PROBES_CHOSEN;
    }
    return is_unpatched && stack_may_hide_jump(check->context->stacks, stack) &&
           has_jump_to_setter(check, plugin);
}

/* The part of the stack that ends in the function by which the host came into the plugin. */
static StackId entry_of(const Stacks *stacks, StackId stack)
{
    StackId entry = stack = innermost_of_plugin(stacks, stack);

    for (; stack.value; stack = stacks_parent(stacks, stack)) {
        const Module *module = origin_module(stacks, stack);

        if (is_plugins(module))
            entry = stack;
        else if (!module_has(module, TRAIT_ACTS_FOR_CALLER | TRAIT_CALLS_FOR_SCRIPTS))
            break;
    }
    return entry;
}

static bool is_foreign_call(const Stacks *stacks, StackId stack)
{
    while (module_has(origin_module(stacks, stack), TRAIT_ACTS_FOR_CALLER))
        stack = stacks_parent(stacks, stack);
    return module_has(origin_module(stacks, stack), TRAIT_CALLS_FOR_SCRIPTS) ||
           follows_convention(origin_function(stacks, stack), CONVENTION_CALLS_FOR_SCRIPTS);
}

static bool is_setting_up(const Stacks *stacks, StackId entry)
{
    return follows_convention(origin_function(stacks, entry), CONVENTION_SETS_UP_PROCESS) ||
           follows_convention(origin_function(stacks, stacks_parent(stacks, entry)),
                              CONVENTION_SETS_UP_PROCESS);
}

/* No script asks for what a plugin does as it is loaded or unloaded. */
static bool is_loading(const Stacks *stacks, StackId entry)
{
    const StackId caller = stacks_parent(stacks, entry);

    return origin_is_loader(stacks, caller) ||
           follows_convention(origin_function(stacks, entry), CONVENTION_LOADS_EXTENSION) ||
           follows_convention(origin_function(stacks, caller), CONVENTION_CALLS_INITIALISER);
}

static bool runs_scripts(const ProcessCheck *check)
{
    const GPtrArray *loads = address_space_loads(check->process->space);

    for (guint i = 0; i < loads->len; i++)
        if (module_has(((const Load *)loads->pdata[i])->module, TRAIT_RUNS_SCRIPTS))
            return true;
    return false;
}

static bool offers(const Stacks *stacks, StackId stack, const char *words)
{
    const char *function = origin_function(stacks, entry_of(stacks, stack));
    g_auto(GStrv) list = g_strsplit(words, " ", -1);

    for (char **word = list; *word; word++)
        if ((function && strstr(function, *word)) || offers_name_with(stacks, stack, *word))
            return true;
    return false;
}

bool culprit_was_asked(ProcessCheck *check, StackId stack, const char *words, bool sets_up)
{
    const Stacks *stacks = check->context->stacks;
    const StackId entry = entry_of(stacks, stack);

    return entry.value &&
           (is_foreign_call(stacks, stack) || (sets_up && is_setting_up(stacks, entry)) ||
            (runs_scripts(check) && !is_loading(stacks, entry) && offers(stacks, stack, words)));
}

bool culprit_is_same_call(const ProcessCheck *check, const Module *plugin, StackId one,
                          StackId other)
{
    Stacks *stacks = check->context->stacks;
    const StackId entry = entry_of(stacks, one);

    for (; other.value; other = stacks_parent(stacks, other)) {
        const Module *module = origin_module(stacks, other);

        if (module && module->plugin == plugin &&
            stacks_parent(stacks, other).value == stacks_parent(stacks, entry).value &&
            origin_function_start(stacks, other).value ==
                origin_function_start(stacks, entry).value)
            return true;
    }
    return false;
}

bool culprit_is_in_handler(const Stacks *stacks, StackId stack)
{
    for (; stack.value; stack = stacks_parent(stacks, stack)) {
        const Frame *frame = stacks_get_frame(stacks, stacks_leaf(stacks, stack));

        if (frame->module && frame->module->image && !frame->module->plugin &&
            image_rule(frame->module->image, frame->address).rule.kind == RULE_SIGNAL)
            return true;
    }
    return false;
}

StackId culprit_stack_at(const ProcessCheck *check, uint64_t return_address)
{
    Stacks *stacks = check->context->stacks;
    const Load *load = address_space_load_at(check->process->space, return_address - 1);

    return load ? stacks_push(stacks, (StackId){ 0 },
                              stacks_frame(stacks, load->module, return_address - 1 - load->bias))
                : (StackId){ 0 };
}

static void note_fork(ProcessCheck *check, Thread *thread G_GNUC_UNUSED, const AgentNote *note)
{
    check->culprits->forked = note->stack;
}

static void inherit(ProcessCheck *child, const ProcessCheck *parent)
{
    const Module *forker = parent->process ? find_culprit(parent, parent->culprits->forked) : NULL;

    child->culprits->forker = forker ?: parent->culprits->forker;
}

const CheckHandlers culprits_check = {
    .start = start_check,
    .inherit = inherit,
    .note[NOTE_FORK_CALLED] = note_fork,
};
