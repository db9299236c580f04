/* Which functions of a plugin the globs of --calls and --realtime stand for. */
#ifndef PLUGPROF_RECORDER_FEATURES_CALLS_SELECTION_H
#define PLUGPROF_RECORDER_FEATURES_CALLS_SELECTION_H

#include "recorder/features/calls/audio.h"

typedef struct Selection Selection;

/* `globs` must outlive the result. */
Selection *selection_new(const char *const *globs);
void selection_free(Selection *selection);

typedef struct {
    uint64_t address; /* in the module's file */
    uint64_t size;    /* or 0 */
    const char *name; /* lives as long as the image; or NULL */
    bool is_timed;
    bool only_from_outside; /* only @entry has chosen it */
    unsigned step;          /* as in AudioFunction */
} Selected;

/* The Selected of each function to probe in this load. */
GArray *selection_choose(Selection *selection, Process *process, const Load *load);
/* Notes a function that an audio plugin's descriptor has led to. False if it was known. */
bool selection_add_audio(Selection *selection, const Load *load, AudioFunction function);

/* Records a blind spot for each glob that has matched nothing. */
void selection_note_unmatched(const Selection *selection, Emitter *emitter, uint32_t features);

#endif
