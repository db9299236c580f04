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
    bool is_named;          /* a glob has chosen it */
    bool only_from_outside; /* only @entry has */
    bool is_refused;        /* it could not be patched */
    AudioFunction audio;    /* zeros if @audio has not led to it; without an address */
} Selected;

/* The Selected * of each function to probe in this load. They live as long as `globs`. */
GPtrArray *call_globs_choose(CallGlobs *globs, Process *process, const Load *load);
/* Notes a function that a step in the module `from` has led to. NULL if it is not wanted. */
const Selected *call_globs_add_audio(CallGlobs *globs, Module *from, const Load *load,
                                     const AudioFunction *function);

/* Records a blind spot for each glob that has matched nothing, and for each audio plugin in which
 * nothing has. With `judges`, for any plugin. */
void call_globs_note_unmatched(const CallGlobs *globs, Emitter *emitter, uint32_t features,
                               bool judges);

#endif
