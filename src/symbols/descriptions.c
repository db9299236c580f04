#include "symbols/descriptions.h"

typedef struct {
    uint64_t address; /* its key */
    uint64_t function_start;
    bool has_function_start;
    guint first_level, level_count;
} Description;

struct Descriptions {
    GHashTable *by_address;
    GArray *levels; /* SourceLevel */
    GStringChunk *text;
};

static const char *keep(Descriptions *descriptions, const char *text)
{
    return text ? g_string_chunk_insert_const(descriptions->text, text) : NULL;
}

static void add_level(const SourceLevel *level, void *data)
{
    Descriptions *descriptions = data;
    const SourceLevel kept = { keep(descriptions, level->function),
                               keep(descriptions, level->symbol), keep(descriptions, level->file),
                               level->line };

    g_array_append_val(descriptions->levels, kept);
}

Descriptions *descriptions_new(Image *image, const GArray *addresses)
{
    Descriptions *descriptions = g_new(Descriptions, 1);

    *descriptions =
        (Descriptions){ g_hash_table_new_full(g_int64_hash, g_int64_equal, g_free, NULL),
                        g_array_new(false, false, sizeof(SourceLevel)), g_string_chunk_new(256) };
    for (guint i = 0; i < addresses->len; i++) {
        Description *one = g_new0(Description, 1);

        one->address = g_array_index(addresses, uint64_t, i);
        one->has_function_start = image_function_start(image, one->address, &one->function_start);
        one->first_level = descriptions->levels->len;
        image_describe(image, one->address, add_level, descriptions);
        one->level_count = descriptions->levels->len - one->first_level;
        g_hash_table_add(descriptions->by_address, one);
    }
    return descriptions;
}

void descriptions_free(Descriptions *descriptions)
{
    g_hash_table_unref(descriptions->by_address);
    g_array_unref(descriptions->levels);
    g_string_chunk_free(descriptions->text);
    g_free(descriptions);
}

void descriptions_describe(const Descriptions *descriptions, uint64_t address,
                           SourceLevelFunc *func, void *data)
{
    const Description *one = g_hash_table_lookup(descriptions->by_address, &address);

    for (guint i = 0; one && i < one->level_count; i++)
        func(&g_array_index(descriptions->levels, SourceLevel, one->first_level + i), data);
}

bool descriptions_function_start(const Descriptions *descriptions, uint64_t address,
                                 uint64_t *start)
{
    const Description *one = g_hash_table_lookup(descriptions->by_address, &address);

    if (one && one->has_function_start)
        *start = one->function_start;
    return one && one->has_function_start;
}
