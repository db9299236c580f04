#include "recorder/modules/catalog.h"

#include <string.h>

#include "arch/prologue.h"
#include "recorder/modules/allocators.h"
#include "wire/socket.h"

typedef struct {
    ImageRule rule;
    bool has_symbol, is_allocator, is_in_demand;
    bool lacks_tables;
    bool has_epilogue_rule;
    UnwindRule epilogue_rule;
} FrameFacts;

struct Catalog {
    Stacks *stacks;
    GHashTable *modules; /* image, role and owner, as text -> Module */
    GArray *frames;      /* FrameFacts, by FrameId */
    GHashTable *demand;  /* Module -> GArray of FrameId */
};

Catalog *catalog_new(Stacks *stacks)
{
    Catalog *catalog = g_new(Catalog, 1);

    *catalog = (Catalog){ stacks, g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
                          g_array_new(false, true, sizeof(FrameFacts)),
                          g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_array_unref) };
    return catalog;
}

void catalog_free(Catalog *catalog)
{
    g_hash_table_unref(catalog->modules);
    g_array_unref(catalog->frames);
    g_hash_table_unref(catalog->demand);
    g_free(catalog);
}

static bool image_is_agent(Image *image)
{
    /* The agent needs only glibc, which spares the search in every large library. */
    return g_strv_length((char **)image_facts(image)->needed) <= 5 &&
           image_exports(image, AGENT_SWITCH_SYMBOL);
}

Module *catalog_module(Catalog *catalog, Image *image, const char *path, ModuleRole role,
                       Module *owner)
{
    g_autofree char *key = g_strdup_printf("%p %d %p %s", (void *)image, role, (void *)owner, path);
    Module *module = g_hash_table_lookup(catalog->modules, key);

    if (!module) {
        const bool is_agent = image_is_agent(image);

        module = stacks_add_module(catalog->stacks, path, image, is_agent ? MODULE_HOST : role,
                                   is_agent ? NULL : owner);
        module->is_agent = is_agent;
        /* A glob of --plugin may have matched it. */
        if (is_agent) {
            module->role = MODULE_HOST;
            module->plugin = NULL;
        }
        g_hash_table_insert(catalog->modules, g_steal_pointer(&key), module);
    }
    return module;
}

static FrameFacts *facts_of(Catalog *catalog, FrameId frame)
{
    if (frame.value >= catalog->frames->len)
        g_array_set_size(catalog->frames, frame.value + 1024);
    return &g_array_index(catalog->frames, FrameFacts, frame.value);
}

static bool is_root_of_windows_stacks(const Frame *frame)
{
    ImageSymbol symbol;

    return module_has(frame->module, TRAIT_WINDOWS_LOADER) &&
           image_symbol_at(frame->module->image, frame->address, &symbol) &&
           is_windows_thread_start(symbol.name);
}

ImageRule catalog_rule(Catalog *catalog, FrameId id)
{
    FrameFacts *facts = facts_of(catalog, id);

    if (facts->rule.rule.kind != RULE_UNKNOWN)
        return facts->rule;

    const Frame *frame = stacks_get_frame(catalog->stacks, id);
    Image *image = frame->module->image;
    facts->rule = is_root_of_windows_stacks(frame) ? (ImageRule){ { .kind = RULE_OUTERMOST }, -1 }
                                                   : image_rule(image, frame->address);
    if (facts->rule.rule.kind == RULE_UNKNOWN) {
        /* All that the loader has no tables for is its entry point. */
        facts->rule.rule = module_has(frame->module, TRAIT_LOADER)
                               ? (UnwindRule){ .kind = RULE_OUTERMOST }
                               : unwind_rule_frame_pointer(image_facts(image)->word_size);
        facts->rule.base_register = -1;
        facts->lacks_tables = facts->rule.rule.kind != RULE_OUTERMOST;
    }
    return facts->rule;
}

static UnwindRule epilogue_rule(Catalog *catalog, FrameId id)
{
    FrameFacts *facts = facts_of(catalog, id);

    if (!facts->has_epilogue_rule) {
        const Frame *frame = stacks_get_frame(catalog->stacks, id);

        facts->has_epilogue_rule = true;
        facts->epilogue_rule = image_epilogue_rule(frame->module->image, frame->address);
    }
    return facts->epilogue_rule;
}

ImageRule catalog_rule_of_interrupted(Catalog *catalog, FrameId id)
{
    const ImageRule found = catalog_rule(catalog, id);

    if (found.rule.kind != RULE_OUTERMOST && epilogue_rule(catalog, id).kind != RULE_UNKNOWN)
        return (ImageRule){ epilogue_rule(catalog, id), -1 };
    if (!facts_of(catalog, id)->lacks_tables)
        return found;

    const Frame *frame = stacks_get_frame(catalog->stacks, id);
    const ImageFacts *facts = image_facts(frame->module->image);
    for (unsigned i = 0; i < facts->segment_count; i++) {
        const ImageSegment *segment = &facts->segments[i];
        const uint64_t offset = frame->address - segment->address;
        const uint8_t *code =
            offset < segment->file_size ? image_segment_bytes(frame->module->image, segment) : NULL;
        const UnwindRule rule =
            code ? next_instruction_rule(facts->arch, code + offset,
                                         MIN(segment->file_size - offset, PROLOGUE_MAX_BYTES))
                 : (UnwindRule){ .kind = RULE_UNKNOWN };

        if (rule.kind != RULE_UNKNOWN)
            return (ImageRule){ rule, -1 };
    }
    return found;
}

const GArray *catalog_demand(Catalog *catalog, FrameId frame)
{
    Module *module = stacks_get_frame(catalog->stacks, frame)->module;
    GArray *frames = g_hash_table_lookup(catalog->demand, module);
    FrameFacts *facts = facts_of(catalog, frame);

    if (!frames) {
        frames = g_array_new(false, false, sizeof(FrameId));
        g_hash_table_insert(catalog->demand, module, frames);
    }
    if (!facts->is_in_demand)
        g_array_append_val(frames, frame);
    facts->is_in_demand = true;
    return frames;
}

static bool names_allocator(const char *name)
{
    return g_str_has_prefix(name, "_Znw") || g_str_has_prefix(name, "_Zna") ||
           g_str_equal(name, "reallocarray") || allocators_name_wrapper(name);
}

bool catalog_is_allocator(Catalog *catalog, FrameId id)
{
    FrameFacts *facts = facts_of(catalog, id);

    if (!facts->has_symbol) {
        const Frame *frame = stacks_get_frame(catalog->stacks, id);
        ImageSymbol symbol;

        facts->has_symbol = true;
        facts->is_allocator = frame->module && frame->module->image &&
                              image_symbol_at(frame->module->image, frame->address, &symbol) &&
                              (names_allocator(symbol.name) ||
                               (module_is_pe(frame->module) && is_windows_allocator(symbol.name)));
    }
    return facts->is_allocator;
}

typedef struct {
    const Module *module;
    const char *found;
} MallocSearch;

static bool find_allocator(const ImageSymbol *symbol, void *data)
{
    MallocSearch *search = data;

    if (symbol->is_function && !allocator_is_for_code(search->module, symbol->name))
        search->found = symbol->name;
    return !search->found;
}

const char *module_own_allocator(const Module *module)
{
    MallocSearch search = { module };

    for (const char *const *name = malloc_names; *name && !search.found; name++)
        image_foreach_named(module->image, *name, find_allocator, &search);
    return search.found;
}
