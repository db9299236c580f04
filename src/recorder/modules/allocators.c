#include "recorder/modules/allocators.h"

#include <string.h>

#include "recorder/modules/inlined_allocators.h"

typedef struct {
    AllocatorSet wanted, found;
    size_t lengths[32]; /* of the markers */
} MarkerSearch;

/* Whether `name` is `word` after no prefix, or after one that ends in an underscore. */
static bool ends_in_word(const char *name, size_t length, const char *word, size_t word_length)
{
    const char *end = name + length - MIN(length, word_length);

    return *end == *word && (end == name || end[-1] == '_') && g_str_equal(end, word);
}

static bool match_markers(const ImageSymbol *symbol, void *data)
{
    MarkerSearch *search = data;
    const size_t length = strlen(symbol->name);

    for (unsigned i = 0; i < known_allocator_count; i++)
        if ((known_allocators[i].anchors || length == search->lengths[i]) &&
            ends_in_word(symbol->name, length, known_allocators[i].marker, search->lengths[i]))
            search->found |= 1U << i;
    return true;
}

AllocatorSet allocators_in_module(const Module *module)
{
    const ImageFacts *facts = image_facts(module->image);
    const bool is_searched = module->plugin || (facts->interpreter && !facts->soname);
    /* A DLL has no soname, and its name lacks the "lib". */
    g_autofree char *name = module_is_pe(module) ? g_strconcat("lib", basename(module->path), NULL)
                                                 : g_strdup(facts->soname ?: "");
    MarkerSearch search = { 0 };

    for (unsigned i = 0; i < known_allocator_count; i++) {
        const char *library = known_allocators[i].library;

        search.lengths[i] = strlen(known_allocators[i].marker);
        if (is_searched || (library && g_str_has_prefix(name, library)))
            search.wanted |= 1U << i;
    }
    if (search.wanted)
        image_foreach_symbol(module->image, match_markers, &search);
    for (unsigned i = 0; i < known_allocator_count; i++)
        if (search.found >> i & 1 && known_allocators[i].successor &&
            image_find_symbol(module->image, known_allocators[i].successor, &(ImageSymbol){ 0 }))
            search.found &= ~(1U << i);
    for (unsigned i = 0; i < known_allocator_count; i++)
        if (search.found >> i & 1 && inlined_allocator_escapes(&known_allocators[i], module))
            search.found &= ~(1U << i);
    return search.found & search.wanted;
}

typedef struct {
    const Allocator *allocator;
    GHashTable *functions; /* name -> AllocatorFunction */
    GHashTable *addresses; /* of those that have been passed on; aliases share one */
    void (*func)(const ImageSymbol *, AllocatorSignature, void *);
    void *data;
} FunctionSearch;

static void add_names(FunctionSearch *search, const char *prefix, const AllocatorFunction *function)
{
    for (; function->name; function++)
        g_hash_table_insert(search->functions, g_strconcat(prefix, function->name, NULL),
                            (void *)function);
}

static bool add_prefixed_names(const ImageSymbol *symbol, void *data)
{
    FunctionSearch *search = data;
    const size_t length = strlen(symbol->name);

    for (const char *const *anchor = search->allocator->anchors; *anchor; anchor++) {
        if (!symbol->is_function || !ends_in_word(symbol->name, length, *anchor, strlen(*anchor)))
            continue;

        g_autofree char *prefix = g_strdup_printf("%.*s%s", (int)(length - strlen(*anchor)),
                                                  symbol->name, search->allocator->stem ?: "");
        add_names(search, prefix, standard_allocator_functions);
        add_names(search, prefix, search->allocator->functions);
    }
    return true;
}

static bool pass_on(const ImageSymbol *symbol, void *data)
{
    FunctionSearch *search = data;
    const AllocatorFunction *function =
        symbol->is_function ? g_hash_table_lookup(search->functions, symbol->name) : NULL;

    if (function && g_hash_table_add(search->addresses, (void *)symbol->address)) {
        AllocatorSignature signature = function->signature;

        signature.kind = search->allocator->kind;
        search->func(symbol, signature, search->data);
    }
    return true;
}

void allocator_foreach_function(const Allocator *allocator, const Module *module,
                                void (*func)(const ImageSymbol *, AllocatorSignature, void *),
                                void *data)
{
    g_autoptr(GHashTable) functions = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    g_autoptr(GHashTable) addresses = g_hash_table_new(NULL, NULL);
    FunctionSearch search = { allocator, functions, addresses, func, data };
    const AllocatorFunction *wrappers = inlined_allocator_wrappers(allocator, module);

    if (wrappers)
        add_names(&search, "", wrappers);
    if (allocator->kind == POOL_KIND_MALLOC)
        add_names(&search, "", standard_allocator_functions);
    if (!allocator->stem)
        add_names(&search, "", allocator->functions);
    if (allocator->anchors)
        image_foreach_symbol(module->image, add_prefixed_names, &search);
    image_foreach_symbol(module->image, pass_on, &search);
}

static const AllocatorFunction *function_named(const AllocatorFunction *function, const char *name)
{
    while (function->name && !g_str_equal(function->name, name))
        function++;
    return function->name ? function : NULL;
}

static bool has_allocating(const AllocatorFunction *functions, const char *name)
{
    const AllocatorFunction *function = function_named(functions, name);

    return function && function->signature.action != POOL_FREED;
}

static bool allocates_under_stem(const char *name)
{
    for (unsigned i = 0; i < known_allocator_count; i++) {
        const Allocator *allocator = &known_allocators[i];

        if (allocator->stem && g_str_has_prefix(name, allocator->stem) &&
            (has_allocating(allocator->functions, name + strlen(allocator->stem)) ||
             has_allocating(standard_allocator_functions, name + strlen(allocator->stem))))
            return true;
    }
    return false;
}

bool allocators_are_called_by_name(const Module *module)
{
    g_autoptr(GHashTable) slots = g_hash_table_new(NULL, NULL);

    if (module->image && !module_has(module, TRAIT_EXPORTS_MALLOC))
        image_import_slots(module->image, allocates_under_stem, &(ImageImports){ slots });
    return g_hash_table_size(slots);
}

const Allocator *allocator_exported_by(const Module *library)
{
    for (unsigned i = 0; library->image && i < known_allocator_count; i++) {
        const Allocator *allocator = &known_allocators[i];

        if (allocator->kind == POOL_KIND_MALLOC && allocator->functions &&
            image_exports(library->image,
                          allocator->stem ? allocator->marker : allocator->functions->name))
            return allocator;
    }
    return NULL;
}

static bool is_under_stem(const char *name, const void *data)
{
    const Allocator *allocator = data;

    name += strlen(allocator->stem);
    return function_named(allocator->functions, name) ||
           function_named(standard_allocator_functions, name);
}

static bool is_same(const char *name, const void *wanted)
{
    return g_str_equal(name, wanted);
}

static bool is_looked_up(const Allocator *allocator, Image *image)
{
    if (allocator->stem)
        return image_has_string(image, allocator->stem, is_under_stem, allocator);
    for (const AllocatorFunction *function = allocator->functions; function->name; function++)
        if (!image_imports(image, function->name) &&
            image_has_string(image, function->name, is_same, function->name))
            return true;
    return false;
}

/* What a module imports from jemalloc has hooks. */
bool allocator_is_called_unhooked(const Allocator *allocator, const Module *caller)
{
    return (allocator->stem && allocators_are_called_by_name(caller)) ||
           (caller->image && image_imports(caller->image, "dlsym") &&
            !allocators_in_module(caller) && is_looked_up(allocator, caller->image));
}

bool allocators_name_wrapper(const char *function)
{
    for (unsigned i = 0; i < known_allocator_count; i++)
        if (known_allocators[i].wrappers && g_strv_contains(known_allocators[i].wrappers, function))
            return true;
    return false;
}

bool allocators_parse(const char *list, AllocatorSet *set, GError **error)
{
    g_auto(GStrv) words = g_strsplit(*list ? list : " ", ",", -1);
    g_autoptr(GString) names = g_string_new(NULL);

    *set = g_str_equal(list, "auto") ? UINT32_MAX : 0;
    if (*set || g_str_equal(list, "none"))
        return true;
    for (char **word = words; *word; word++) {
        AllocatorSet named = 0;

        g_strstrip(*word);
        g_string_truncate(names, 0);
        for (unsigned i = 0; i < known_allocator_count; i++) {
            const Allocator *allocator = &known_allocators[i];

            if (!allocator->functions && !allocator->setting)
                continue;
            g_string_append_printf(names, "%s%s", names->len ? ", " : "", allocator->name);
            if (g_ascii_strcasecmp(*word, allocator->name) == 0)
                named = 1U << i;
        }
        if (!named) {
            g_set_error(error, G_OPTION_ERROR, G_OPTION_ERROR_BAD_VALUE,
                        "'%s' is not a known allocator. --allocators takes auto, none, or a list "
                        "of: %s. For another, use --alloc-function",
                        *word, names->str);
            return false;
        }
        *set |= named;
    }
    return true;
}
