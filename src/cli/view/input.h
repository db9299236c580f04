/* The options and the loading that report, export and diff share. */
#ifndef PLUGPROF_CLI_VIEW_INPUT_H
#define PLUGPROF_CLI_VIEW_INPUT_H

#include "profile/selection.h"

/* As typed. */
typedef struct {
    char *metric;
    char **plugins, **threads, **debug_dirs;
    char *function, *time;
} InputOptions;

/* Adds -m and the filters. */
void input_add_options(GOptionContext *context, InputOptions *options);
/* Ends --help with the list of metrics, and then `examples`. */
void input_describe(GOptionContext *context, const char *examples);
/* Leaves `metric` as it is unless -m was given. `filter` borrows from `options`. */
bool input_read_options(const InputOptions *options, Metric *metric, Filter *filter,
                        GError **error);

/* Merges `count` recordings. Shows progress on a terminal, and warns of an incomplete file. */
Profile *input_load(const InputOptions *options, char *const *paths, int count, GError **error);
/* Says what the filter failed to match. NULL if that leaves nothing. */
Selection *input_select(const Profile *profile, const Filter *filter);
/* Warns if `metric` would add up samples that were taken at different rates. */
void input_warn_of_rates(const Profile *profile, Metric metric);

/* Shows `activity` on a terminal once a command has taken long, in place of the one before. NULL
 * wipes it. */
void input_show_progress(const char *activity);

#endif
