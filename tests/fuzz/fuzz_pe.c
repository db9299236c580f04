/* The input is a PE file or a PDB, and is asked all that an image can answer. */
#include <stdlib.h>

#include "symbols/image.h"

enum { MAX_SYMBOLS = 64, ADDRESSES_PER_SEGMENT = 96 };

/* Without LLVM's tools, no input starts a process. */
int LLVMFuzzerInitialize(int *argc G_GNUC_UNUSED, char ***argv G_GNUC_UNUSED)
{
    return setenv("PATH", "/nonexistent", true);
}

static void read_text(const char *text)
{
    g_free(g_strdup(text));
}

static void read_level(const SourceLevel *level, void *data G_GNUC_UNUSED)
{
    read_text(level->function);
    read_text(level->symbol);
    read_text(level->file);
}

static void ask_about(Image *image, uint64_t address)
{
    ImageSymbol symbol;
    uint64_t start = 0;

    g_assert_cmpuint(image_rule(image, address).rule.kind, <=, RULE_STUCK);
    g_assert_cmpuint(image_epilogue_rule(image, address).kind, <=, RULE_STUCK);
    image_function_start(image, address, &start);
    g_assert_cmpuint(start, <=, address);
    if (image_symbol_at(image, address, &symbol))
        g_assert_cmpuint(address - symbol.address, <, symbol.size);
    image_describe(image, address, read_level, NULL);
    read_text(image_import_at(image, address, false));
    read_text(image_import_at(image, address, true));
    read_text(image_content_at(image, address).string);
    image_points_to_itself(image, address);
}

typedef struct {
    Image *image;
    unsigned count;
} Visit;

static bool visit_symbol(const ImageSymbol *symbol, void *data)
{
    Visit *visit = data;
    ImageSymbol found;

    image_find_symbol(visit->image, symbol->name, &found);
    read_text(image_forwarder(visit->image, symbol->name));
    ask_about(visit->image, symbol->address);
    ask_about(visit->image, symbol->address + symbol->size / 2);
    return ++visit->count < MAX_SYMBOLS;
}

static bool wants_all(const char *name)
{
    return strlen(name);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    g_autoptr(GBytes) bytes = g_bytes_new_static(data, size);
    g_autoptr(Image) image =
        image_kind_of(data, size) == IMAGE_ELF ? NULL : image_new_from_bytes(bytes, NULL);

    if (!image)
        return 0;

    const ImageFacts *facts = image_facts(image);
    g_autoptr(GHashTable) slots = g_hash_table_new(NULL, NULL);

    for (unsigned i = 0; i < MIN(facts->segment_count, 3); i++)
        for (unsigned offset = 0; offset < ADDRESSES_PER_SEGMENT; offset += 3)
            ask_about(image, facts->segments[i].address + offset);
    image_foreach_symbol(image, visit_symbol, &(Visit){ image });
    image_import_slots(image, wants_all, &(ImageImports){ slots });
    image_imports(image, "malloc");
    image_has_text(image, "text");
    return 0;
}
