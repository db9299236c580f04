/* What a recording is to hold. */
#ifndef PLUGPROF_RECORDER_MODEL_OPTIONS_H
#define PLUGPROF_RECORDER_MODEL_OPTIONS_H

#include <glib.h>

#include "recorder/model/sample.h"
#include "wire/pools.h"

/* A function of --alloc-function or --free-function. */
typedef struct {
    char *name;
    AllocatorSignature signature;
} CustomFunction;

/* A function of --ref-function or --unref-function. */
typedef struct {
    char *name;
    uint8_t argument; /* that has the object, from 1 */
    bool drops;
} NamedReference;

/* The recorder keeps the pointer, so all of it must outlive the recorder. */
typedef struct {
    const char *output; /* %p is the host's pid; NULL for COMMAND.PID.plugprof */
    unsigned frequency; /* 0: no CPU samples */
    SamplerKind sampler;
    bool wall;
    bool heap;
    uint64_t heap_sample;
    uint32_t allocators;            /* an AllocatorSet: those to follow */
    const GArray *custom_functions; /* CustomFunction, or NULL */
    const GArray *named_references; /* NamedReference, or NULL */
    bool check;
    bool guard;                /* with `check`: plugins' blocks get guard pages */
    bool no_patch;             /* no code in the host may be changed */
    bool compares_descriptors; /* with `check`: the host opens none while a plugin is loaded */
    bool paused;
    uint32_t jit; /* a RuntimeSet: those to ask for names */
    bool has_agent32;
    bool children;                 /* of a running host: those that it has already are taken too */
    const char *inject_from;       /* for a running host: the folder of the agents; or NULL */
    const char *crash_dump;        /* or NULL; %p as above */
    const char *const *plugins;    /* globs, or NULL */
    const char *const *debug_dirs; /* or NULL */
    const char *const *calls;      /* globs of the functions to time, or NULL */
    bool realtime;                 /* those functions are checked for what they call */
    Timestamp deadline;            /* for their calls; or 0 */
    Timestamp duration;            /* 0: until the host ends */
    Timestamp timeout;             /* after which a launched run is a hang, and is killed; or 0 */
    Timestamp rotate;              /* 0: one file */
    unsigned keep;                 /* of those files; 0: all */

    /* Gets each line that the user should see while the host runs. */
    void (*say)(const char *line);
} RecorderOptions;

#endif
