#include "recorder/modules/inlined_allocators.h"

#include <fnmatch.h>
#include <string.h>

#include "arch/branches.h"

/* A program that calls an allocator through functions of its own. */
typedef struct {
    const char *allocator; /* its name */
    const char *marker;    /* a symbol of the program */
    const AllocatorFunction *functions;
    /* A glob for the parts of the allocator that stay out of line. Each copy calls one of them. */
    const char *slow_paths;
    /* A glob for functions whose copies free only blocks that no plugin is given. */
    const char *private_frees;
} Wrapping;

/* clang-format off */
#define FUNCTION(name, action, ...) { name, { POOL_##action, __VA_ARGS__ } }
#define WITH_USABLE(name, argument, ...) \
    FUNCTION(name, __VA_ARGS__), FUNCTION(name "_usable", __VA_ARGS__, .usable = (argument))

static const AllocatorFunction redis[] = {
    WITH_USABLE("zmalloc", 2, ALLOCATED, .size = 1),
    WITH_USABLE("ztrymalloc", 2, ALLOCATED, .size = 1),
    WITH_USABLE("zcalloc", 2, ALLOCATED, .size = 1),
    WITH_USABLE("ztrycalloc", 2, ALLOCATED, .size = 1),
    WITH_USABLE("zrealloc", 3, RESIZED, .address = 1, .size = 2),
    WITH_USABLE("ztryrealloc", 3, RESIZED, .address = 1, .size = 2),
    FUNCTION("zcalloc_num", ALLOCATED, .count = 1, .size = 2),
    FUNCTION("zrealloc_with_flags", RESIZED, .address = 1, .size = 2),
    FUNCTION("zfree", FREED, .address = 1),
    FUNCTION("zfree_usable", FREED, .address = 1),
    /* What GCC makes of zfree after its test for NULL, which it puts into the callers. */
    FUNCTION("zfree.part.0", FREED, .address = 1),
    FUNCTION("RM_TryCalloc", ALLOCATED, .count = 1, .size = 2),
    FUNCTION("RM_TryRealloc", RESIZED, .address = 1, .size = 2),
    { NULL },
};

static const Wrapping wrappings[] = {
    { "jemalloc", "zmalloc_used_memory", redis,
      .slow_paths = "@(je_@(malloc|free|sdallocx)_default|je_@(c|re)alloc_internal|do_rallocx|"
                    "do_realloc_nonnull_zero|ztryrealloc_usable_internal)?(.*)",
      .private_frees = "handleExpiredIdmpEntries" },
};
/* clang-format on */

static bool matches(const char *glob, const char *name)
{
    return fnmatch(glob, name, FNM_EXTMATCH) == 0;
}

typedef struct {
    const char *glob;
    GHashTable *addresses;
} GlobSearch;

static bool add_if_matching(const ImageSymbol *symbol, void *data)
{
    const GlobSearch *search = data;

    if (matches(search->glob, symbol->name))
        g_hash_table_add(search->addresses, (void *)symbol->address);
    return true;
}

/* The set of their addresses. */
static GHashTable *find_symbols(const Module *module, const char *glob)
{
    GlobSearch search = { glob, g_hash_table_new(NULL, NULL) };

    image_foreach_symbol(module->image, add_if_matching, &search);
    return search.addresses;
}

static bool is_inlined(const Allocator *allocator, const Module *module)
{
    g_autoptr(GHashTable) signs =
        allocator->inlining_sign ? find_symbols(module, allocator->inlining_sign) : NULL;

    return signs && g_hash_table_size(signs);
}

static const Wrapping *find_wrapping(const Allocator *allocator, const Module *module)
{
    for (const Wrapping *row = wrappings; row < wrappings + G_N_ELEMENTS(wrappings); row++)
        if (g_str_equal(row->allocator, allocator->name) &&
            image_find_symbol(module->image, row->marker, &(ImageSymbol){ 0 }))
            return row;
    return NULL;
}

const AllocatorFunction *inlined_allocator_wrappers(const Allocator *allocator,
                                                    const Module *module)
{
    const Wrapping *wrapping = find_wrapping(allocator, module);

    return wrapping && is_inlined(allocator, module) ? wrapping->functions : NULL;
}

typedef struct {
    Image *image;
    const Wrapping *wrapping;
    GHashTable *slow_paths, *probed; /* addresses */
    unsigned seen, escaped;          /* calls of slow paths */
} CopySearch;

static void add_probed(const ImageSymbol *symbol, AllocatorSignature signature, void *probed)
{
    (void)signature;
    g_hash_table_add(probed, (void *)symbol->address);
}

/* The cold part of a function is entered only from the rest of it. */
static bool find_caller(Image *image, uint64_t site, ImageSymbol *caller)
{
    if (!image_symbol_at(image, site, caller))
        return false;

    const char *cold = strstr(caller->name, ".cold");
    g_autofree char *name = cold ? g_strndup(caller->name, (size_t)(cold - caller->name)) : NULL;
    return !name || image_find_symbol(image, name, caller);
}

static void judge_branch(void *data, uint64_t site, uint64_t target)
{
    CopySearch *search = data;
    ImageSymbol caller;

    if (!g_hash_table_contains(search->slow_paths, (void *)target))
        return;

    const bool is_known = find_caller(search->image, site, &caller);
    if (is_known && g_hash_table_contains(search->probed, (void *)caller.address))
        search->seen++;
    else if (!is_known || !(g_hash_table_contains(search->slow_paths, (void *)caller.address) ||
                            matches(search->wrapping->private_frees, caller.name)))
        search->escaped++;
}

bool inlined_allocator_escapes(const Allocator *allocator, const Module *module)
{
    if (!is_inlined(allocator, module))
        return false;

    const Wrapping *wrapping = find_wrapping(allocator, module);
    if (!wrapping)
        return true;

    const ImageFacts *facts = image_facts(module->image);
    g_autoptr(GHashTable) slow_paths = find_symbols(module, wrapping->slow_paths);
    g_autoptr(GHashTable) probed = g_hash_table_new(NULL, NULL);
    CopySearch search = { module->image, wrapping, slow_paths, probed };

    allocator_foreach_function(allocator, module, add_probed, probed);
    for (const ImageSegment *segment = facts->segments;
         segment < facts->segments + facts->segment_count; segment++) {
        if (!segment->executable)
            continue;

        const uint8_t *code = image_segment_bytes(module->image, segment);
        if (!code)
            return true;
        code_foreach_branch(code, segment->file_size, segment->address, judge_branch, &search);
    }
    return search.escaped || !search.seen;
}
