/* The time that was spent under dlopen and dlclose, by plugin, library and step. */
#ifndef PLUGPROF_PROFILE_LOAD_TIMES_H
#define PLUGPROF_PROFILE_LOAD_TIMES_H

#include "profile/selection.h"
#include "recording/load_steps.h"

enum { TIMED_LOAD_STEPS = LOAD_STEP_UNMAPPING + 1 };

typedef struct {
    uint32_t library;
    int64_t steps[TIMED_LOAD_STEPS]; /* nanoseconds, by LoadStep */
    int64_t total;
} LibraryLoadTime;

typedef struct {
    LibraryLoadTime sum; /* its `library` is the plugin */
    uint32_t loads, unloads;
    GArray *libraries; /* LibraryLoadTime, of the plugin and its dependencies; costliest first */
} PluginLoadTime;

/* Wall time where that was recorded, and else CPU time. */
Metric load_times_metric(const Profile *profile);

/* PluginLoadTime for each plugin that has any, costliest first. The time of a dlopen within a
 * constructor is that of the inner plugin alone. */
GArray *load_times_new(const Selection *selection);

#endif
