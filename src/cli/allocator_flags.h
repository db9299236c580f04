/* The options of `record`, `check` and `cycle` that choose which allocators are followed, and for
 * the last two which references. */
#ifndef PLUGPROF_CLI_ALLOCATOR_FLAGS_H
#define PLUGPROF_CLI_ALLOCATOR_FLAGS_H

#include <glib.h>

#include "recorder/model/options.h"

typedef struct {
    const char *fallback; /* for --allocators */
    char *allocators;
    GStrv alloc_functions, free_functions;
    GArray *functions; /* CustomFunction, once resolved */
    GStrv ref_functions, unref_functions;
    GArray *references; /* NamedReference, once resolved */
} AllocatorFlags;

/* Has `context` fill in `flags`. With `is_check`, the default is auto rather than none. */
void allocator_flags_init(AllocatorFlags *flags, GOptionContext *context, bool is_check);

/* Checks the flags, and sets their members of `options`, which borrows from them. */
bool allocator_flags_resolve(const AllocatorFlags *flags, RecorderOptions *options, GError **error);

#endif
