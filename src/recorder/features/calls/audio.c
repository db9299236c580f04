#include "recorder/features/calls/audio.h"

#include "recorder/os/procfs.h"

typedef enum {
    STEP_NONE,
    STEP_LADSPA_DESCRIPTOR,
    STEP_LV2_LIBRARY,
    STEP_LV2_DESCRIPTOR,
    STEP_CLAP_GET_FACTORY,
    STEP_CLAP_CREATE_PLUGIN,
} Step;

/* A function pointer in the struct that a step returns. */
typedef struct {
    Step step;
    unsigned word; /* its place; the same for 32 and 64 bit */
    Step next;
    const char *argument; /* the text that the step must have been asked for, or NULL */
} Member;

static const Member members[] = {
    { STEP_LADSPA_DESCRIPTOR, 14 },               /* LADSPA_Descriptor.run */
    { STEP_LADSPA_DESCRIPTOR, 15 },               /* LADSPA_Descriptor.run_adding */
    { STEP_LV2_LIBRARY, 3, STEP_LV2_DESCRIPTOR }, /* LV2_Lib_Descriptor.get_plugin */
    { STEP_LV2_DESCRIPTOR, 4 },                   /* LV2_Descriptor.run */
    /* clap_plugin_factory.create_plugin, and clap_plugin.process */
    { STEP_CLAP_GET_FACTORY, 2, STEP_CLAP_CREATE_PLUGIN, "clap.plugin-factory" },
    { STEP_CLAP_CREATE_PLUGIN, 9 },
};

static const struct {
    const char *symbol;
    Step step;
} entry_points[] = {
    { "ladspa_descriptor", STEP_LADSPA_DESCRIPTOR },
    { "lv2_lib_descriptor", STEP_LV2_LIBRARY },
    { "lv2_descriptor", STEP_LV2_DESCRIPTOR },
};

static void add_pointee(GArray *found, Process *process, uint64_t pointer, Step step)
{
    AudioFunction function = { 0, step };

    procfs_read_memory(address_space_memory(process->space), pointer,
                       address_space_arch(process->space)->word_size, &function.address);
    if (function.address)
        g_array_append_val(found, function);
}

GArray *audio_first_steps(Process *process, const Load *load)
{
    enum { CLAP_VERSION_SIZE = 12 };
    const uint64_t word = address_space_arch(process->space)->word_size;
    GArray *found = g_array_new(false, false, sizeof(AudioFunction));
    Image *image = load->module->image;
    ImageSymbol symbol;

    for (size_t i = 0; i < G_N_ELEMENTS(entry_points); i++)
        if (image_find_symbol(image, entry_points[i].symbol, &symbol) && symbol.is_function)
            g_array_append_vals(
                found, &(AudioFunction){ load->bias + symbol.address, entry_points[i].step }, 1);

    /* clap_plugin_entry is a variable: a version, then init, deinit and get_factory. */
    if (image_find_symbol(image, "clap_entry", &symbol))
        add_pointee(found, process,
                    load->bias + symbol.address +
                        ((CLAP_VERSION_SIZE + word - 1) / word + 2) * word,
                    STEP_CLAP_GET_FACTORY);
    return found;
}

static bool points_to_text(Process *process, uint64_t address, const char *text)
{
    const size_t size = strlen(text) + 1;
    g_autofree char *copy = g_malloc(size);

    return procfs_read_memory(address_space_memory(process->space), address, size, copy) == size &&
           memcmp(copy, text, size) == 0;
}

GArray *audio_follow(Process *process, uint64_t step, uint64_t result, uint64_t argument)
{
    const uint64_t word = address_space_arch(process->space)->word_size;
    GArray *found = g_array_new(false, false, sizeof(AudioFunction));

    for (const Member *member = members; member < members + G_N_ELEMENTS(members); member++)
        if (member->step == step &&
            (!member->argument || points_to_text(process, argument, member->argument)))
            add_pointee(found, process, result + member->word * word, member->next);
    return found;
}
