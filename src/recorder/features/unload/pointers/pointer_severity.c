#include "recorder/features/unload/pointers/pointer_severity.h"

#include "recorder/features/unload/origin.h"
#include "recorder/features/unload/phases.h"
#include "recorder/hosts/conventions.h"

/* pthread_atfork's three handlers come before their handle. */
enum { WORDS_BEFORE_HANDLE = 3, ARRAY_ALIGNMENT = 16 };

/* At an unload, libc cancels whatever was registered under the library's handle, and leaves the
 * entries in place. */
static bool is_cancelled(const GArray *matches, guint index, unsigned word_size)
{
    const PointerMatch *all = (const PointerMatch *)matches->data;
    const uint64_t last = all[index].address + (uint64_t)WORDS_BEFORE_HANDLE * word_size;

    for (guint i = index; i < matches->len && all[i].address <= last; i++)
        if (all[i].target.kind == TARGET_HANDLE)
            return true;
    return false;
}

static bool is_named(const Holder *holder, const char *name)
{
    ImageSymbol symbol;

    return holder->kind == HOLDER_STATIC &&
           image_symbol_at(holder->module->image, holder->offset, &symbol) &&
           g_str_equal(symbol.name, name);
}

/* strtok and getopt keep their place in the caller's text, until the next caller starts anew. */
static bool is_parsers_position(const PointerMatch *match)
{
    const Load *load = &match->range->load;

    if (match->holder.kind != HOLDER_STATIC || match->target.kind != TARGET_BUFFER)
        return is_named(&match->holder, "optarg");
    return check_has_symbol(load->module, match->value - load->bias) ||
           match->value % ARRAY_ALIGNMENT;
}

static bool is_harmless(const ProcessCheck *check, const GArray *matches, guint index)
{
    const PointerMatch *match = &g_array_index(matches, PointerMatch, index);
    const TargetKind target = match->target.kind;

    if (target <= TARGET_EXPORT)
        return true;
    /* Pools and garbage-collected heaps are full of stale words, and few of those are functions. */
    if (match->holder.kind == HOLDER_ANONYMOUS)
        return target < TARGET_FUNCTION || match->target.is_exported;
    if (module_has(match->holder.module, TRAIT_LIBC_PART))
        return is_cancelled(matches, index, check_word_size(check)) || is_parsers_position(match);
    /* Among 32-bit words, some number is bound to fall inside a library. */
    return target == TARGET_BUFFER && check_word_size(check) == 4;
}

typedef struct {
    Image *caller;
    bool found;
} ImportSearch;

static bool look_for_import(const ImageSymbol *symbol, void *data)
{
    ImportSearch *search = data;

    search->found = symbol->is_exported && image_imports(search->caller, symbol->name);
    return !search->found;
}

static bool is_program(const ProcessCheck *check, const Module *module)
{
    const GPtrArray *loads = address_space_loads(check->process->space);

    return loads->len && ((const Load *)loads->pdata[0])->module == module;
}

/* Whether `caller` imports a symbol of `callee`. */
static bool uses(const Module *caller, const Module *callee, GHashTable *calls)
{
    void *key = (void *)((uint64_t)caller->index << 32 | callee->index), *known;

    if (g_hash_table_lookup_extended(calls, key, NULL, &known))
        return known;

    ImportSearch search = { caller->image };
    image_foreach_symbol(callee->image, look_for_import, &search);
    g_hash_table_insert(calls, key, GINT_TO_POINTER(search.found));
    return search.found;
}

static bool plugin_put_it_there(const ProcessCheck *check, const PointerMatch *match,
                                GHashTable *calls)
{
    const Holder *holder = &match->holder;
    const Module *target = match->range->load.module;

    if (holder->kind == HOLDER_BLOCK &&
        stacks_plugin(check->context->stacks, holder->stack) == target->plugin)
        return true;
    if (!holder->module || !holder->module->image || match->target.is_exported)
        return false;
    /* A program also copies pointers out of the plugin, above all to its descriptors and names. */
    if (is_program(check, holder->module) && match->target.kind != TARGET_FUNCTION)
        return false;
    return uses(target, holder->module, calls);
}

/* The function that allocated the block may be a wrapper of malloc, a few calls deep. */
static bool keeps_opaque_data(const Stacks *stacks, StackId stack)
{
    const Module *library = origin_module(stacks, stack);

    for (; stack.value && origin_module(stacks, stack) == library;
         stack = stacks_parent(stacks, stack))
        if (follows_convention(origin_function(stacks, stack), CONVENTION_KEEPS_OPAQUE_DATA))
            return true;
    return false;
}

FindingExemption pointer_exemption(const ProcessCheck *check, const Holder *holder,
                                   TargetKind target, const Blame *blame)
{
    if (holder->kind == HOLDER_STATIC && module_has(holder->module, TRAIT_REFILLS_STATICS))
        return EXEMPTION_UNUSED_POINTER;
    if (holder->kind == HOLDER_BLOCK && target < TARGET_FUNCTION &&
        keeps_opaque_data(check->context->stacks, holder->stack))
        return EXEMPTION_UNUSED_POINTER;
    /* What the plugin gave to another library would dangle in any host. */
    if ((holder->kind == HOLDER_ANONYMOUS || is_program(check, holder->module)) &&
        phases_is_shutdown(check, blame))
        return EXEMPTION_SHUTDOWN;
    return EXEMPTION_NONE;
}

FindingKind pointer_finding_kind(const ProcessCheck *check, const GArray *matches, guint index,
                                 GHashTable *calls)
{
    const PointerMatch *match = &g_array_index(matches, PointerMatch, index);

    if (is_harmless(check, matches, index))
        return 0;
    if (match->target.kind == TARGET_VTABLE && match->holder.kind != HOLDER_ANONYMOUS)
        return FINDING_LIVE_OBJECT;
    return plugin_put_it_there(check, match, calls) ? FINDING_DANGLING : FINDING_POSSIBLY_DANGLING;
}
