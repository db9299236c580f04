#include "recorder/features/calls/audio.h"

#include "recorder/os/procfs.h"

typedef enum {
    STEP_NONE,
    STEP_LADSPA_DESCRIPTOR,
    STEP_DSSI_DESCRIPTOR,
    STEP_LV2_LIBRARY,
    STEP_LV2_DESCRIPTOR,
    STEP_CLAP_GET_FACTORY,
    STEP_CLAP_CREATE_PLUGIN,
    STEP_VST2_MAIN,
    STEP_VST3_GET_FACTORY,
    STEP_VST3_CREATE_INSTANCE,
    STEP_VST3_QUERY_INTERFACE,
    STEP_JACK_SET_CALLBACK,
    STEP_COUNT
} Step;

/* Leads from one pointer to another: each element picks a word of what the last one points to. */
typedef struct {
    unsigned length, words[3];
} Path;

#define PATH(...)                                               \
    {                                                           \
        sizeof((unsigned[]){ __VA_ARGS__ }) / sizeof(unsigned), \
        {                                                       \
            __VA_ARGS__                                         \
        }                                                       \
    }

typedef struct {
    const char *bytes; /* NULL matches anything */
    size_t size;
} Key;

#define AUDIO_PROCESSOR_ID                                                     \
    {                                                                          \
        "\x42\x04\x3f\x99\xb7\xda\x45\x3c\xa5\x69\xe7\x9d\x9a\xae\xc3\x3d", 16 \
    }
#define TEXT_KEY(text)     \
    {                      \
        text, sizeof(text) \
    }

static const struct {
    CallStep call; /* without its number */
    Path label;
    Key magic; /* at the start of what it gives */
    bool may_be_hosts;
} steps[STEP_COUNT] = {
    [STEP_LADSPA_DESCRIPTOR] = { .label = PATH(1) },
    [STEP_DSSI_DESCRIPTOR] = { .label = PATH(1, 1) },
    [STEP_LV2_DESCRIPTOR] = { .label = PATH(0) },
    [STEP_CLAP_GET_FACTORY] = { { .key = 1 } },
    [STEP_VST2_MAIN] = { .magic = { "PtsV", 4 } },
    [STEP_VST3_CREATE_INSTANCE] = { { .source = 4, .key = 3 } },
    /* The plugin may call it at any time, also as it processes, and must not wait for us then. */
    [STEP_VST3_QUERY_INTERFACE] = { { .source = 3, .key = 2, .first_of_key = 0x42 } },
    [STEP_JACK_SET_CALLBACK] = { { .source = 2, .is_at_entry = true }, .may_be_hosts = true },
};

/* A function that a step leads to: a process function with its `role`, or the `next` step. */
typedef struct {
    Step step;
    Path path;
    const char *role;
    Step next;
    Key key;            /* that the step must have been asked for */
    unsigned word_size; /* of the processes in which the path holds; 0 for all */
} Member;

static const Member members[] = {
    { STEP_LADSPA_DESCRIPTOR, PATH(14), "LADSPA run" },
    { STEP_LADSPA_DESCRIPTOR, PATH(15), "LADSPA run_adding" },

    { STEP_DSSI_DESCRIPTOR, PATH(1, 14), "LADSPA run" },
    { STEP_DSSI_DESCRIPTOR, PATH(1, 15), "LADSPA run_adding" },
    { STEP_DSSI_DESCRIPTOR, PATH(6), "DSSI run_synth" },
    { STEP_DSSI_DESCRIPTOR, PATH(7), "DSSI run_synth_adding" },
    { STEP_DSSI_DESCRIPTOR, PATH(8), "DSSI run_multiple_synths" },
    { STEP_DSSI_DESCRIPTOR, PATH(9), "DSSI run_multiple_synths_adding" },

    { STEP_LV2_LIBRARY, PATH(3), .next = STEP_LV2_DESCRIPTOR },
    { STEP_LV2_DESCRIPTOR, PATH(4), "LV2 run" },

    { STEP_CLAP_GET_FACTORY, PATH(2), .next = STEP_CLAP_CREATE_PLUGIN,
      .key = TEXT_KEY("clap.plugin-factory") },
    { STEP_CLAP_CREATE_PLUGIN, PATH(9), "CLAP process" },

    { STEP_VST2_MAIN, PATH(15), "VST2 processReplacing", .word_size = 8 },
    { STEP_VST2_MAIN, PATH(16), "VST2 processDoubleReplacing", .word_size = 8 },
    { STEP_VST2_MAIN, PATH(20), "VST2 processReplacing", .word_size = 4 },
    { STEP_VST2_MAIN, PATH(21), "VST2 processDoubleReplacing", .word_size = 4 },
    { STEP_VST2_MAIN, PATH(2), "VST2 process" },

    /* Through an object's table of virtual functions. The later two steps store the object. */
    { STEP_VST3_GET_FACTORY, PATH(0, 6), .next = STEP_VST3_CREATE_INSTANCE },
    { STEP_VST3_CREATE_INSTANCE, PATH(0, 0, 0), .next = STEP_VST3_QUERY_INTERFACE },
    { STEP_VST3_CREATE_INSTANCE, PATH(0, 0, 9), "VST3 process", .key = AUDIO_PROCESSOR_ID },
    { STEP_VST3_QUERY_INTERFACE, PATH(0, 0, 9), "VST3 process", .key = AUDIO_PROCESSOR_ID },

    { STEP_JACK_SET_CALLBACK, .role = "JACK process callback" },
};

static const struct {
    const char *symbol;
    Step step;
} entry_points[] = {
    { "ladspa_descriptor", STEP_LADSPA_DESCRIPTOR },
    { "dssi_descriptor", STEP_DSSI_DESCRIPTOR },
    { "lv2_lib_descriptor", STEP_LV2_LIBRARY },
    { "lv2_descriptor", STEP_LV2_DESCRIPTOR },
    { "VSTPluginMain", STEP_VST2_MAIN },
    { "GetPluginFactory", STEP_VST3_GET_FACTORY },
};

/* 0 if the path ends early. */
static uint64_t follow_path(Process *process, uint64_t pointer, Path path)
{
    const uint64_t word = address_space_arch(process->space)->word_size;

    for (unsigned i = 0; pointer && i < path.length; i++) {
        const uint64_t place = pointer + path.words[i] * word;

        pointer = 0;
        procfs_read_memory(address_space_memory(process->space), place, word, &pointer);
    }
    return pointer;
}

static AudioFunction step_at(uint64_t address, Step step)
{
    AudioFunction function = { address, steps[step].call };

    function.step.number = (uint8_t)step;
    return function;
}

static void add_export(GArray *found, const Load *load, const char *name, Step step)
{
    ImageSymbol symbol;

    if (!image_find_symbol(load->module->image, name, &symbol) || !symbol.is_function)
        return;

    const AudioFunction function = step_at(load->bias + symbol.address, step);
    g_array_append_val(found, function);
}

GArray *audio_steps_of_plugin(Process *process, const Load *load)
{
    enum { CLAP_VERSION_SIZE = 12 };
    const unsigned word = address_space_arch(process->space)->word_size;
    GArray *found = g_array_new(false, false, sizeof(AudioFunction));
    Image *image = load->module->image;
    ImageSymbol symbol;

    for (size_t i = 0; i < G_N_ELEMENTS(entry_points); i++)
        add_export(found, load, entry_points[i].symbol, entry_points[i].step);
    if (!image_facts(image)->is_program)
        add_export(found, load, "main", STEP_VST2_MAIN); /* its name before version 2.4 */

    /* clap_plugin_entry is a variable: a version, then init, deinit and get_factory. */
    if (image_find_symbol(image, "clap_entry", &symbol)) {
        const Path path = { 1, { (CLAP_VERSION_SIZE + word - 1) / word + 2 } };
        const AudioFunction function =
            step_at(follow_path(process, load->bias + symbol.address, path), STEP_CLAP_GET_FACTORY);

        g_array_append_val(found, function);
    }
    return found;
}

GArray *audio_steps_of_server(const Load *load)
{
    GArray *found = g_array_new(false, false, sizeof(AudioFunction));

    if (g_str_has_prefix(module_soname(load->module) ?: "", "libjack"))
        add_export(found, load, "jack_set_process_callback", STEP_JACK_SET_CALLBACK);
    return found;
}

static bool points_to(Process *process, uint64_t address, Key key)
{
    g_autofree char *copy = g_malloc(key.size);

    return !key.bytes || (procfs_read_memory(address_space_memory(process->space), address,
                                             key.size, copy) == key.size &&
                          memcmp(copy, key.bytes, key.size) == 0);
}

/* Of a URI, only the last part. */
static void read_label(Process *process, uint64_t address, char label[AUDIO_LABEL_SIZE])
{
    char text[4 * AUDIO_LABEL_SIZE] = "";

    procfs_read_memory(address_space_memory(process->space), address, sizeof text - 1, text);
    g_strlcpy(label, basename(text), AUDIO_LABEL_SIZE);
}

GArray *audio_follow(Process *process, uint64_t step, uint64_t source, uint64_t key)
{
    const unsigned word = address_space_arch(process->space)->word_size;
    GArray *found = g_array_new(false, false, sizeof(AudioFunction));

    for (const Member *member = members; member < members + G_N_ELEMENTS(members); member++) {
        if (member->step != step || (member->word_size && member->word_size != word) ||
            !points_to(process, key, member->key) || !points_to(process, source, steps[step].magic))
            continue;

        AudioFunction function = step_at(follow_path(process, source, member->path), member->next);
        function.role = member->role;
        function.may_be_hosts = steps[step].may_be_hosts;
        if (steps[step].label.length)
            read_label(process, follow_path(process, source, steps[step].label), function.label);
        if (function.address)
            g_array_append_val(found, function);
    }
    return found;
}
