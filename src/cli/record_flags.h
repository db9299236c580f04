/* The options of `record`, which PLUGPROF_OPTIONS takes too. */
#ifndef PLUGPROF_CLI_RECORD_FLAGS_H
#define PLUGPROF_CLI_RECORD_FLAGS_H

#include <glib.h>

#include "cli/allocator_flags.h"
#include "cli/page_flags.h"

/* As typed. */
typedef struct {
    char *output, *html, *crash_dump, *sampler, *jit;
    GStrv plugins, calls, debug_dirs;
    int frequency, pid, keep;
    gint64 heap_sample;
    double duration, rotate;
    gboolean no_cpu, no_heap, no_jit, wall, paused, quiet, inject, children;
    AllocatorFlags allocators;
    PageFlags page;
} RecordFlags;

/* Sets the defaults, and has `context` fill in the rest. */
void record_flags_init(RecordFlags *flags, GOptionContext *context);

/* Checks the flags. `options` borrows from them. */
bool record_flags_resolve(const RecordFlags *flags, RecorderOptions *options, GError **error);

#endif
