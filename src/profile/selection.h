/* The part of a profile that a filter keeps, and the one walk over it that all totals, tables and
 * trees are made from. */
#ifndef PLUGPROF_PROFILE_SELECTION_H
#define PLUGPROF_PROFILE_SELECTION_H

#include "profile/metric.h"
#include "profile/names.h"

/* The leaf of a stack that was sampled in plugprof's own code. */
#define MARKER_OVERHEAD "[plugprof]"
/* The root of a stack whose outer frames are unknown. */
#define MARKER_TRUNCATED "[truncated]"

/* A member that is NULL or 0 keeps everything. */
typedef struct {
    const char *const *plugins; /* globs: the libraries that match are the plugins, and only stacks
                                   through them are kept */
    const char *const *threads; /* thread ids, or globs of their names */
    const char *function;       /* only stacks through it; see names_match_functions() */
    uint64_t from, to;          /* nanoseconds; see range.h. The heap has no timeline */
    uint32_t run;               /* only this one of the recordings, counting from 1 */
    uint32_t charged_to;        /* only costs whose `plugin` is one less than this */
    bool hides_overhead;        /* leaves out the time of plugprof's own work in the host */
} Filter;

/* What a module is to this selection. */
typedef struct {
    uint32_t plugin;      /* the library that it counts towards, or 0 for the host */
    bool is_own;          /* the plugin itself or code that it generated, and not a dependency */
    bool is_other_plugin; /* a plugin of the recording that the filter did not choose */
} Membership;

typedef struct {
    const Profile *profile;
    Names *names;
    Filter filter;
    Membership *members;     /* by module number */
    bool *threads;           /* kept, by thread number */
    bool *functions;         /* what filter.function matches, by function number; or NULL */
    uint32_t timed_function; /* if not 0, slow_time is that of its calls alone */
    GPtrArray *misses;       /* a message for each part of the filter that matched nothing */
    bool is_void;            /* nothing can pass, because of such a part */
} Selection;

/* Valid while `profile` and the filter's text live and do not change. `filter` may be NULL. */
Selection *selection_new(const Profile *profile, const Filter *filter);
void selection_free(Selection *selection);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Selection, selection_free)

/* A copy for people to read, in which plugprof's own work cannot pass for the host's, unless the
 * filter asks for that work by name. It shares all with `selection`, and is not freed. */
Selection selection_without_overhead(const Selection *selection);

/* What one thread spent under one stack: within one slice, or on the heap. */
typedef struct {
    const uint32_t *sites; /* root first */
    uint32_t depth;        /* at least 1 */
    uint32_t shared;       /* this many of them, at least, are those of the cost before */
    uint32_t stack, thread;
    uint32_t slice;         /* 0 for the heap, and for a slow call */
    uint32_t slow_call;     /* as in ProfileCpu */
    uint32_t plugin;        /* the library that it is charged to, or 0 */
    bool in_own_code;       /* of that plugin */
    const HeapRecord *heap; /* NULL for time */
    Amounts amounts;
} Cost;

typedef void CostFunc(const Cost *cost, void *data);

/* Calls `func` for each cost that the filter keeps and that has any of `metrics`, in the order of
 * the stack tree: what a caller does for each site beyond `shared` is done once for each node. */
void selection_walk(const Selection *selection, MetricSet metrics, CostFunc *func, void *data);

Amounts selection_total(const Selection *selection, MetricSet metrics);
/* Why the total of `metric` is 0, as a sentence with the remedy. */
const char *selection_why_empty(const Selection *selection, Metric metric);

/* Whether it is the host's time that the kernel counted without a stack. */
bool cost_is_unsampled(const Selection *selection, const Cost *cost);
/* For the heap of a plugin that was one when it was recorded, the module whose own peak it counts
 * towards. Otherwise 0. */
uint32_t cost_plugin_build(const Selection *selection, const Cost *cost);

static inline uint32_t cost_function(const Selection *selection, const Cost *cost, uint32_t level)
{
    return names_site(selection->names, cost->sites[level])->function;
}

#endif
