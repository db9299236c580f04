/* What changed between the two recordings of a profile. */
#ifndef PLUGPROF_PROFILE_DIFF_H
#define PLUGPROF_PROFILE_DIFF_H

#include "profile/selection.h"

typedef struct {
    int64_t before, after;
} Change;

typedef struct {
    const char *name;
    Change change;
} PluginChange;

typedef struct {
    uint32_t function;
    Change self, total;
} FunctionChange;

typedef struct {
    Metric metric;
    Change total;
    GArray *plugins;   /* PluginChange, the largest change first */
    GArray *functions; /* FunctionChange, the largest change of `self` first */
} Diff;

Diff *diff_new(const Selection *selection, Metric metric);
void diff_free(Diff *diff);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Diff, diff_free)

/* For each function, the one that stands for it in both recordings. A name is enough where each
 * recording has it in one library, so a library may be renamed between builds. Free with g_free().
 */
uint32_t *diff_pair_functions(const Selection *selection);

/* In percent; infinite for growth from nothing. */
double change_growth(Change change);

#endif
