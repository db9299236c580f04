/* A selection summed by plugin, by function, by thread and by line. */
#ifndef PLUGPROF_PROFILE_TABLES_H
#define PLUGPROF_PROFILE_TABLES_H

#include "profile/selection.h"

/* Each cost is in one row: that of the innermost plugin on its stack. */
typedef struct {
    enum { ROW_PLUGIN, ROW_HOST, ROW_UNSAMPLED } kind;
    uint32_t library; /* 0 unless it is a plugin */
    const char *name;
    Amounts amounts; /* the peak is the row's own, whenever that was */
    int64_t own_cpu; /* the rest of its CPU time is in what it calls */
    uint32_t loads, unloads;
} PluginRow;

typedef struct {
    GArray *rows; /* PluginRow: the plugins, costliest first, then the others that cost anything */
    Amounts total;
} PluginTable;

PluginTable *plugin_table_new(const Selection *selection);
void plugin_table_free(PluginTable *table);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(PluginTable, plugin_table_free)

typedef struct {
    uint32_t function;
    uint32_t site; /* on the line with most of `self`; failing that, of its costliest call */
    Amounts self;
    Amounts total; /* with what it calls; a recursive function counts once a stack */
} FunctionRow;

typedef struct {
    Metric metric;
    bool by_total;              /* and not by self */
    bool sees_through_wrappers; /* a heap cost's `self` goes by cost_owner_level() */
} Ranking;

/* The level of the function that asked for a heap cost's blocks: the caller of any allocator's
 * wrappers and of the standard library, and with `in_plugin` of all the host's code. Without this,
 * nearly all of a program's heap belongs to g_malloc or std::allocator. For time it is the leaf. */
uint32_t cost_owner_level(const Selection *selection, const Cost *cost, bool in_plugin);

/* FunctionRow for each function that has any of `metrics`, in the order of `ranking`. */
GArray *function_table_new(const Selection *selection, MetricSet metrics, Ranking ranking);
/* FunctionRow for each caller of the outermost call of a function with exactly this name. `total`
 * is what came through that call. */
GArray *caller_table_new(const Selection *selection, const char *name, Metric metric);

typedef struct {
    uint32_t thread;
    Amounts amounts;
} ThreadRow;

/* ThreadRow for each thread that cost anything, by `metric`. */
GArray *thread_table_new(const Selection *selection, Metric metric);

typedef struct {
    const char *file;
    uint32_t line;
    uint32_t function;
    int64_t self, total;
} LineRow;

/* LineRow for each line, of the functions marked in `functions`, that has any of `metric`; in the
 * order of function, file and line. */
GArray *line_table_new(const Selection *selection, Metric metric, const bool *functions);

#endif
