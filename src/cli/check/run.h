/* What `check` and `cycle` share: their options, the run, and the telling of its verdict. */
#ifndef PLUGPROF_CLI_CHECK_RUN_H
#define PLUGPROF_CLI_CHECK_RUN_H

#include <glib.h>
#include <stdbool.h>

/* As typed. */
typedef struct {
    char *output, *json, *junit, *html;
    GStrv plugins, suppressions, debug_dirs;
    gboolean gen_suppressions, strict;
} CheckFlags;

/* Sets the defaults, and has `context` fill in the rest. */
void check_flags_init(CheckFlags *flags, GOptionContext *context);
void check_flags_clear(CheckFlags *flags);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(CheckFlags, check_flags_clear)

/* A host that can say more about its own failure than its status does. */
typedef struct {
    /* Returns the whole account, given the recording's or NULL; it may change the status. */
    char *(*explain)(void *data, const char *ending, int *status);
    void *data;
} Explainer;

/* Runs the host, tells the verdict and returns the exit status. `explainer` may be NULL. */
int check_run(const CheckFlags *flags, char **command, const Explainer *explainer);

/* A new empty file in the temporary folder, removed by scratch_clear(). */
typedef struct {
    char *path;
} Scratch;

bool scratch_init(Scratch *scratch, GError **error);
void scratch_clear(Scratch *scratch);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Scratch, scratch_clear)

#endif
