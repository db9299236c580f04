#include "recorder/features/memory/jumps.h"

#include <string.h>

#include "arch/branches.h"
#include "recorder/features/probes/returns.h"
#include "recorder/hosts/libc.h"

/* Whether a parameter of a demangled name is passed in one general register. */
static bool is_word_sized(const char *type)
{
    return g_regex_match_simple(
        "^([^(<]*[*&]|(unsigned )?(char|short|int|long|long long)|bool|std::align_val_t)$", type, 0,
        0);
}

static bool is_new(const char *name)
{
    return g_str_has_prefix(name, "_Znwm") || g_str_has_prefix(name, "_Znam");
}

/* A program may declare an operator new with any further parameters. */
static bool is_new_with_no_stack_arguments(const char *name)
{
    enum { FEWEST_ARGUMENT_REGISTERS = 6 };

    if (!is_new(name))
        return false;

    g_autofree char *plain = demangle(name);
    const char *list = strchr(plain, '(');
    if (!list || !g_str_has_suffix(plain, ")"))
        return false;
    plain[strlen(plain) - 1] = '\0';

    g_auto(GStrv) types = g_strsplit(list + 1, ", ", -1);
    for (char **type = types; *type; type++)
        if (!is_word_sized(*type))
            return false;
    return g_strv_length(types) <= FEWEST_ARGUMENT_REGISTERS;
}

/* As far as the name alone tells. */
static bool may_acquire(const char *name)
{
    const LibcFunction *libc = libc_function_named(name);

    return libc->name ? libc->allocates || libc->opens || libc->creates
                      : !g_str_has_prefix(name, "_Zdl") && !g_str_has_prefix(name, "_Zda");
}

/* Whether a check needs to know who calls it. */
static bool is_watched(const char *name)
{
    const LibcFunction *libc = libc_function_named(name);

    return may_acquire(name) || libc->closes || libc->changes_state;
}

static gboolean is_unlisted_export(void *name, void *value G_GNUC_UNUSED, void *image)
{
    return !libc_function_named(name)->name && image_exports(image, name);
}

/* The table has all of libc's functions that acquire. One of the plugin's own keeps its frame. */
static void drop_harmless(const AddressSpace *space, const Module *plugin, GHashTable *names)
{
    const GPtrArray *loads = address_space_loads(space);

    for (guint i = 0; i < loads->len && g_hash_table_size(names); i++) {
        const Module *module = ((const Load *)loads->pdata[i])->module;

        if (module->image &&
            (module == plugin ||
             module_has(module, TRAIT_LIBC_PART | TRAIT_LOADER | TRAIT_ACQUIRES_NOTHING)))
            g_hash_table_foreach_remove(names, is_unlisted_export, module->image);
    }
}

static bool function_start(void *image, uint64_t address, uint64_t *start)
{
    ImageSymbol leaf;

    if (image_function_start(image, address, start))
        return true;
    if (image_facts(image)->format != IMAGE_PE || !image_symbol_at(image, address, &leaf))
        return false;
    *start = leaf.address;
    return leaf.is_function;
}

static GArray *search_code(Image *image, GHashTable *slots)
{
    const ImageFacts *facts = image_facts(image);
    GArray *jumps = g_array_new(false, false, sizeof(TailJump));
    ImageImports imports = { slots };

    image_import_slots(image, is_watched, &imports);
    for (unsigned i = 0; i < facts->segment_count && g_hash_table_size(slots); i++) {
        const ImageSegment *segment = &facts->segments[i];
        const TailCallSearch search = { image_segment_bytes(image, segment),
                                        segment->address,
                                        segment->file_size,
                                        imports.plt_start,
                                        imports.plt_end,
                                        imports.got,
                                        slots,
                                        function_start,
                                        image,
                                        facts->format == IMAGE_PE };

        if (segment->executable && search.code)
            arch_find_tail_calls(facts->arch, &search, jumps);
    }
    return jumps;
}

/* A conditional jump cannot take a probe, so for its sake the target's code is examined. */
static bool can_be_call(ReturnCheck *returns, const PluginJump *jump)
{
    const LibcFunction *libc = libc_function_named(jump->target);
    uint32_t stack_words;

    if (libc->name)
        return !libc->has_stack_arguments;
    return is_new_with_no_stack_arguments(jump->target) ||
           (jump->code.is_conditional &&
            !return_check_import(returns, jump->target, &stack_words) && stack_words == 0);
}

GArray *plugin_jumps_find(const AddressSpace *space, const Module *module)
{
    GArray *jumps = g_array_new(false, false, sizeof(PluginJump));
    g_autoptr(GHashTable) slots = g_hash_table_new(NULL, NULL);
    g_autoptr(GHashTable) names = g_hash_table_new(g_str_hash, g_str_equal);
    g_autoptr(GArray) found = search_code(module->image, slots);
    ReturnCheck *returns = return_check_new(space);

    for (guint i = 0; i < found->len; i++)
        g_hash_table_add(
            names, g_hash_table_lookup(slots, (void *)g_array_index(found, TailJump, i).slot));
    drop_harmless(space, module, names);
    for (guint i = 0; i < found->len; i++) {
        PluginJump jump = { g_array_index(found, TailJump, i) };
        const char *name = g_hash_table_lookup(slots, (void *)jump.code.slot);

        if (!g_hash_table_contains(names, name) && !is_new(name))
            continue;
        jump.target = g_intern_string(name);
        jump.acquires = may_acquire(name);
        jump.can_be_call = image_facts(module->image)->word_size == 8 && !module_is_pe(module) &&
                           can_be_call(returns, &jump);
        g_array_append_val(jumps, jump);
    }
    return_check_free(returns);
    return jumps;
}

typedef struct {
    Image *image;
    bool calls_libc;
} CallSite;

static void note_target(void *data, uint64_t site, uint64_t target)
{
    CallSite *call = data;
    const char *import = image_import_at(call->image, target, false);

    (void)site;
    call->calls_libc |= import && libc_function_named(import)->name;
}

bool stack_may_hide_jump(const Stacks *stacks, StackId stack)
{
    enum { LONGEST_DIRECT_CALL = 5 };

    if (!stack.value || stacks_plugin(stacks, stack))
        return false;

    const Frame *frame = stacks_get_frame(stacks, stacks_leaf(stacks, stack));
    CallSite call = { frame->module ? frame->module->image : NULL };
    const ImageFacts *facts = call.image ? image_facts(call.image) : NULL;
    const uint64_t start = frame->address + 1 - LONGEST_DIRECT_CALL;

    for (unsigned i = 0; facts && i < facts->segment_count; i++) {
        const ImageSegment *segment = &facts->segments[i];
        const uint8_t *code = image_segment_bytes(call.image, segment);

        if (code && start >= segment->address &&
            frame->address - segment->address < segment->file_size)
            code_foreach_branch(code + (start - segment->address), LONGEST_DIRECT_CALL, start,
                                note_target, &call);
    }
    return !call.calls_libc;
}
