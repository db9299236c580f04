/* An extension names its functions in a table, or in the calls that register them. A string that
 * other code uses is a message, as in perror("chdir"). */
#include "recorder/features/unload/conduct/offers.h"

#include <string.h>

#include "arch/code_pointers.h"
#include "recorder/hosts/conventions.h"

typedef struct {
    const Stacks *stacks;
    StackId stack;
    const Module *plugin;
    /* Each address from which a string reads as such a name. A linker lets strings share an end. */
    GHashTable *starts;
    bool has_whole_name; /* one of them is no such end */
    bool code_uses_name;
    bool takes_name, takes_function; /* the function that is being read */
} NameSearch;

static bool is_in_name(uint8_t byte)
{
    return g_ascii_isalnum(byte) || byte == '_' || byte == ':';
}

static void find_starts(NameSearch *search, const ImageSegment *segment, const char *word)
{
    Image *image = search->plugin->image;
    const uint8_t *bytes = image_segment_bytes(image, segment);

    for (const uint8_t *at = bytes;
         at && (at = memmem(at, segment->file_size - (size_t)(at - bytes), word, strlen(word)));
         at++) {
        size_t offset = (size_t)(at - bytes);
        const ImageContent content = image_content_at(image, segment->address + offset);

        if (content.kind != CONTENT_STRING ||
            !g_regex_match_simple("^[\\w:]*\\w$", content.string, G_REGEX_RAW, 0))
            continue;
        g_hash_table_add(search->starts, (void *)(segment->address + offset));
        while (offset && is_in_name(bytes[offset - 1]))
            g_hash_table_add(search->starts, (void *)(segment->address + --offset));
        search->has_whole_name |= !offset || !g_ascii_isprint(bytes[offset - 1]);
    }
}

/* The file has a pointer's value in its place, or else in its relocation. */
static bool table_has_name(const NameSearch *search, const ImageSegment *segment)
{
    const unsigned size = image_facts(search->plugin->image)->word_size;
    const uint8_t *bytes = image_segment_bytes(search->plugin->image, segment);

    for (size_t at = -segment->address % size; bytes && at + size <= segment->file_size;
         at += size) {
        uint64_t value = 0;

        memcpy(&value, bytes + at, size);
        if (value && g_hash_table_contains(search->starts, (void *)value) &&
            image_content_at(search->plugin->image, segment->address + at).kind != CONTENT_CODE)
            return true;
    }
    return false;
}

static void note_pointer(void *data, uint64_t address)
{
    NameSearch *search = data;
    uint64_t start;

    search->takes_name |= g_hash_table_contains(search->starts, (void *)address);
    search->takes_function |=
        image_function_start(search->plugin->image, address, &start) && start == address;
}

static bool is_on_stack(const NameSearch *search, uint64_t function, uint64_t size)
{
    const Stacks *stacks = search->stacks;

    for (StackId stack = search->stack; stack.value; stack = stacks_parent(stacks, stack)) {
        const Frame *frame = stacks_get_frame(stacks, stacks_leaf(stacks, stack));

        if (frame->module == search->plugin && frame->address - function < size)
            return true;
    }
    return false;
}

static bool is_initialiser(Image *image, uint64_t function)
{
    ImageSymbol symbol;

    return image_symbol_at(image, function, &symbol) &&
           follows_convention(symbol.name, CONVENTION_LOADS_EXTENSION);
}

static bool code_registers_name(NameSearch *search, const ImageSegment *segment)
{
    Image *image = search->plugin->image;
    const uint8_t *code = segment->executable ? image_segment_bytes(image, segment) : NULL;

    for (uint64_t at = 0, size; code && at < segment->file_size; at += MAX(size, 1)) {
        const uint64_t function = segment->address + at;

        size = MIN(image_function_size(image, function), segment->file_size - at);
        search->takes_name = search->takes_function = false;
        code_foreach_pointer(image_facts(image)->arch, code + at, size, function, note_pointer,
                             search);
        search->code_uses_name |= search->takes_name;
        if (search->takes_name && !is_on_stack(search, function, size) &&
            (search->takes_function || is_initialiser(image, function)))
            return true;
    }
    return false;
}

bool offers_name_with(const Stacks *stacks, StackId stack, const char *word)
{
    g_autoptr(GHashTable) starts = g_hash_table_new(NULL, NULL);
    NameSearch search = { stacks, stack, stacks_plugin(stacks, stack), starts };

    if (!search.plugin || !search.plugin->image)
        return false;

    const ImageFacts *facts = image_facts(search.plugin->image);
    for (unsigned i = 0; i < facts->segment_count; i++)
        find_starts(&search, &facts->segments[i], word);
    for (unsigned i = 0; i < facts->segment_count && g_hash_table_size(starts); i++)
        if (table_has_name(&search, &facts->segments[i]) ||
            code_registers_name(&search, &facts->segments[i]))
            return true;
    /* Not every use can be found: 32-bit code counts from a register. */
    return search.has_whole_name && !search.code_uses_name;
}
