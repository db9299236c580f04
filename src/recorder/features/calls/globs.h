/* Which functions of a plugin the globs of --calls and --realtime stand for. */
#ifndef PLUGPROF_RECORDER_FEATURES_CALLS_GLOBS_H
#define PLUGPROF_RECORDER_FEATURES_CALLS_GLOBS_H

#include "recorder/features/calls/audio.h"

typedef struct CallGlobs CallGlobs;

/* `patterns` must outlive the result. */
CallGlobs *call_globs_new(const char *const *patterns);
void call_globs_free(CallGlobs *globs);

typedef struct {
    uint64_t address; /* in the module's file */
    uint64_t size;    /* or 0 */
    const char *name; /* lives as long as the image; or NULL */
    bool is_timed;
    bool only_from_outside; /* only @entry has chosen it */
    unsigned step;          /* as in AudioFunction */
} Selected;

/* The Selected of each function to probe in this load. */
GArray *call_globs_choose(CallGlobs *globs, Process *process, const Load *load);
/* Notes a function that an audio plugin's descriptor has led to. False if it was known. */
bool call_globs_add_audio(CallGlobs *globs, const Load *load, AudioFunction function);

/* Records a blind spot for each glob that has matched nothing. */
void call_globs_note_unmatched(const CallGlobs *globs, Emitter *emitter, uint32_t features);

#endif
