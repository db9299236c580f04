/* What changed between two builds, each of which has one run or several in the profile. */
#ifndef PLUGPROF_PROFILE_DIFF_H
#define PLUGPROF_PROFILE_DIFF_H

#include "profile/calls.h"
#include "profile/statistics.h"

typedef struct {
    int64_t before, after; /* the means of the runs */
    Series series[2];      /* before, and after */
    /* Half the 90 % interval of the growth, in percentage points: by the noise between the runs,
     * or for single runs by their sampling alone. */
    double margin;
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
    uint32_t function;
    Change percentiles[PERCENTILE_COUNT];
} CallChange;

typedef struct {
    Metric metric;
    Change total;
    GArray *plugins;   /* PluginChange, the largest change first */
    GArray *functions; /* FunctionChange, the largest change of `self` first */
    GArray *calls;     /* CallChange, for each function that is timed in every run */
} Diff;

Diff *diff_new(const Selection *selection, Metric metric);
void diff_free(Diff *diff);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Diff, diff_free)

/* For each function, the one that stands for it in both recordings. A name is enough where each
 * recording has it in one library, so a library may be renamed between builds. Free with g_free().
 */
uint32_t *diff_pair_functions(const Selection *selection);

static inline bool diff_is_repeated(const Profile *profile)
{
    return profile->runs->len > 2;
}

/* In percent; infinite for growth from nothing. */
double change_growth(Change change);

#endif
