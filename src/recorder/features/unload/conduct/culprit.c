#include "recorder/features/unload/conduct/culprit.h"

#include <string.h>

#include "recorder/features/unload/origin.h"
#include "recorder/hosts/conventions.h"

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

/* An extension gives its interpreter the names of its functions as strings. A name in the linker's
 * tables is only an import, and one that a sentence goes on after is a message. */
static bool has_name_with(Image *image, const char *word)
{
    const ImageFacts *facts = image_facts(image);

    for (unsigned i = 0; i < facts->segment_count; i++) {
        const ImageSegment *segment = &facts->segments[i];
        const uint8_t *bytes = image_segment_bytes(image, segment), *at = bytes;

        while (at &&
               (at = memmem(at, segment->file_size - (size_t)(at - bytes), word, strlen(word)))) {
            const ImageContent content = image_content_at(image, segment->address + (at++ - bytes));

            if (content.kind == CONTENT_STRING &&
                g_regex_match_simple("^[\\w:]+$", content.string, G_REGEX_RAW, 0))
                return true;
        }
    }
    return false;
}

static bool offers(const Stacks *stacks, StackId entry, const char *words)
{
    const Module *plugin = stacks_plugin(stacks, entry);
    const char *function = origin_function(stacks, entry);
    g_auto(GStrv) list = g_strsplit(words, " ", -1);

    for (char **word = list; *word; word++)
        if ((function && strstr(function, *word)) ||
            (plugin->image && has_name_with(plugin->image, *word)))
            return true;
    return false;
}

bool culprit_was_asked(ProcessCheck *check, StackId stack, const char *words, bool sets_up)
{
    const Stacks *stacks = check->context->stacks;
    const StackId entry = entry_of(stacks, stack);

    return entry.value &&
           (is_foreign_call(stacks, stack) || (sets_up && is_setting_up(stacks, entry)) ||
            (runs_scripts(check) && !is_loading(stacks, entry) && offers(stacks, entry, words)));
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
