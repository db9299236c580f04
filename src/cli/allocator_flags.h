/* The options of `record`, `check` and `cycle` that choose which allocators are followed. */
#ifndef PLUGPROF_CLI_ALLOCATOR_FLAGS_H
#define PLUGPROF_CLI_ALLOCATOR_FLAGS_H

#include <glib.h>

#include "recorder/model/options.h"

typedef struct {
    const char *fallback; /* for --allocators */
    char *allocators;
    GStrv alloc_functions, free_functions;
    GArray *functions; /* CustomFunction, once resolved */
} AllocatorFlags;

/* Has `context` fill in `flags`. `follows` says whether the default is auto or none. */
void allocator_flags_init(AllocatorFlags *flags, GOptionContext *context, bool follows);

/* Checks the flags, and sets their members of `options`, which borrows from them. */
bool allocator_flags_resolve(const AllocatorFlags *flags, RecorderOptions *options, GError **error);

#endif
