/* Finds the process functions of audio plugins and JACK clients, with no need of symbols.
 *
 * Descriptors are often built at run time. So each function that gives one gets a probe, and the
 * member that leads on is read as that function returns. Each such function is one step. */
#ifndef PLUGPROF_RECORDER_FEATURES_CALLS_AUDIO_H
#define PLUGPROF_RECORDER_FEATURES_CALLS_AUDIO_H

#include "recorder/features/probes/probes.h"
#include "wire/calls.h"

#define AUDIO_FORMATS "LADSPA, DSSI, LV2, CLAP, VST2 or VST3"

enum { AUDIO_LABEL_SIZE = 128 };

typedef struct {
    uint64_t address; /* in the process */
    CallStep step;    /* its number is 0 for a process function */

    /* Of a process function. */
    const char *role;             /* as "LV2 run" */
    char label[AUDIO_LABEL_SIZE]; /* which of the library's plugins it serves, or "" */
    bool may_be_hosts;            /* the host may have such a function of its own */
} AudioFunction;

/* The AudioFunction of each first step that a loaded plugin exports. */
GArray *audio_steps_of_plugin(Process *process, const Load *load);
/* The same for a library that is given process functions, as JACK's is. Cheap for any other. */
GArray *audio_steps_of_server(const Load *load);

/* The AudioFunction of each function that a step leads to. `source` and `key` are the values of
 * what its CallStep names. */
GArray *audio_follow(Process *process, uint64_t step, uint64_t source, uint64_t key);

#endif
