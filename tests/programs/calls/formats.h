/* The layouts by which DSSI, VST2, VST3 and JACK reach a process function, as far as that. */
#ifndef FORMATS_H
#define FORMATS_H

#include <ladspa.h>
#include <stdint.h>

typedef struct {
    int version;
    const LADSPA_Descriptor *ladspa;
    const void *configure, *get_program, *select_program, *get_midi_controller;
    void (*run_synth)(LADSPA_Handle instance, unsigned long frames, void *events,
                      unsigned long count);
    const void *run_synth_adding, *run_multiple_synths, *run_multiple_synths_adding;
} DssiDescriptor;

typedef struct Vst2Effect Vst2Effect;
struct Vst2Effect {
    int32_t magic;
    const void *dispatcher, *process, *set_parameter, *get_parameter;
    int32_t programs, parameters, inputs, outputs, flags;
    intptr_t reserved[2];
    int32_t delay, unused[2];
    float ratio;
    void *object, *user;
    int32_t id, version;
    void (*process_replacing)(Vst2Effect *effect, float **in, float **out, int32_t frames);
    const void *process_double_replacing;
};

/* An object is a pointer to one of these tables. */
typedef struct {
    int32_t (*query_interface)(void *object, const char *id, void **result);
    const void *add_reference, *release;
} Vst3Unknown;

typedef struct {
    Vst3Unknown unknown;
    const void *get_factory_info, *count_classes, *get_class_info;
    int32_t (*create_instance)(void *object, const char *class_id, const char *id, void **result);
} Vst3Factory;

typedef struct {
    Vst3Unknown unknown;
    const void *set_buses, *get_bus, *can_process, *get_latency, *set_up, *set_processing;
    int32_t (*process)(void *object, void *data);
} Vst3Processor;

#define VST3_COMPONENT "\xe8\x31\xff\x31\xf2\xd5\x43\x01\x92\x8e\xbb\xee\x25\x69\x78\x02"
#define VST3_PROCESSOR "\x42\x04\x3f\x99\xb7\xda\x45\x3c\xa5\x69\xe7\x9d\x9a\xae\xc3\x3d"

typedef int JackCallback(uint32_t frames, void *data);

/* The client is where calls/jack.c keeps the callback. */
int jack_set_process_callback(JackCallback **client, JackCallback *callback, void *data);

#endif
