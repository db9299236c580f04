#include "recorder/modules/dispatchers.h"

#include "arch/dispatcher.h"

static bool find_dispatcher(Image *image, uint64_t address, uint64_t *start)
{
    const ImageFacts *facts = image_facts(image);

    if (facts->word_size != 8 || !image_function_start(image, address, start))
        return false;
    for (unsigned i = 0; i < facts->segment_count; i++) {
        const ImageSegment *segment = &facts->segments[i];
        const uint64_t offset = *start - segment->address;
        const uint8_t *code =
            offset < segment->file_size ? image_segment_bytes(image, segment) : NULL;

        if (code)
            return windows_is_dispatcher(code + offset, segment->file_size - offset);
    }
    return false;
}

bool dispatcher_holds(const Module *module, uint64_t address)
{
    uint64_t start;

    return module_has(module, TRAIT_WINDOWS_UNIX_SIDE) && module->image &&
           find_dispatcher(module->image, address, &start);
}

static void add_dispatchers(GArray *starts, Image *image, const ImageSegment *segment)
{
    const uint8_t *code = image_segment_bytes(image, segment);

    for (const uint8_t *next = code;
         next &&
         (next = windows_search_dispatcher(next, (size_t)(code + segment->file_size - next)));
         next++) {
        uint64_t start;

        if (find_dispatcher(image, segment->address + (uint64_t)(next - code), &start) &&
            (!starts->len || g_array_index(starts, uint64_t, starts->len - 1) != start))
            g_array_append_val(starts, start);
    }
}

GArray *dispatchers_of(const Module *module)
{
    const ImageFacts *facts = image_facts(module->image);
    GArray *starts = g_array_new(false, false, sizeof(uint64_t));

    for (unsigned i = 0; i < facts->segment_count; i++)
        if (facts->segments[i].executable)
            add_dispatchers(starts, module->image, &facts->segments[i]);
    return starts;
}
