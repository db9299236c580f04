/* What `check` and `cycle` share: their options, the run, and the output of its verdict. */
#ifndef PLUGPROF_CLI_CHECK_RUN_H
#define PLUGPROF_CLI_CHECK_RUN_H

#include <glib.h>
#include <stdbool.h>

#include "cli/allocator_flags.h"
#include "cli/page_flags.h"

/* As typed. */
typedef struct {
    char *output, *json, *junit, *sarif, *source_root, *baseline, *html, *crash_dump;
    GStrv plugins, realtime, suppressions, debug_dirs;
    gboolean gen_suppressions, strict, show_passed_over, no_patch, guard;
    gint64 max_held;
    double deadline; /* in microseconds */
    char *timeout;
    bool compares_descriptors;
    AllocatorFlags allocators;
    PageFlags page;
} CheckFlags;

/* Sets the defaults, and has `context` fill in the rest. */
void check_flags_init(CheckFlags *flags, GOptionContext *context);

/* The seconds of --timeout: 0 if there is none, and negative if its value is bad. */
double check_flags_timeout(const CheckFlags *flags);

/* A host that can say more about its own failure than its status does. */
typedef struct {
    /* Returns the message for the failure, or NULL if there was none. `ending` is how the recording
     * says that the host ended, or NULL. It may change the status. */
    char *(*explain)(void *data, const char *ending, int *status);
    /* Whether the host gave up before it could run the plugin, which then gets no verdict. */
    bool (*never_started)(void *data);
    void *data;
} Explainer;

/* Runs the host, prints the verdict and returns the exit status. `explainer` may be NULL. */
int check_run(const CheckFlags *flags, char **command, const Explainer *explainer);

/* A new empty file in the temporary folder, removed by scratch_clear(). */
typedef struct {
    char *path;
} Scratch;

bool scratch_init(Scratch *scratch, GError **error);
void scratch_clear(Scratch *scratch);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Scratch, scratch_clear)

#endif
