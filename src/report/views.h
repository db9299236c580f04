/* The text that `plugprof report` is made of. */
#ifndef PLUGPROF_REPORT_VIEWS_H
#define PLUGPROF_REPORT_VIEWS_H

#include "profile/diff.h"
#include "profile/tables.h"
#include "report/terminal.h"

typedef struct {
    Terminal terminal;
    const Selection *selection;
    unsigned limit;                 /* rows of a table; 0 for all */
    bool full_names;                /* keep C++ template arguments and parameters */
    bool by_total;                  /* rank functions with what they call */
    double threshold;               /* a tree leaves out what has less than this percentage */
    const char *const *source_dirs; /* where sources are looked for, beside their own paths */
} TextReport;

/* What was recorded, and what the filters keep. */
void report_header(const TextReport *report);
void report_plugins(const TextReport *report);
void report_functions(const TextReport *report, Metric metric);
void report_threads(const TextReport *report, Metric metric);
void report_tree(const TextReport *report, Metric metric);
/* These two show the function of the selection's filter. */
void report_callers(const TextReport *report, Metric metric);
void report_source(const TextReport *report, Metric metric);
/* The table of timed functions, and with `explains` what their slowest calls did. */
void report_calls(const TextReport *report, bool explains);
/* Unless it `is_asked` for: nothing if loads were short, and only the costliest libraries. */
void report_load_times(const TextReport *report, bool is_asked);
/* Nothing unless a process grew. */
void report_growth(const TextReport *report);
/* How each host ended, and each crash with its stacks. */
void report_endings(const TextReport *report);
void report_blind_spots(const TextReport *report);

void report_diff(const TextReport *report, const Diff *diff);

/* The metric that best shows where a profile's time went, or failing that its memory. */
Metric report_default_metric(const Profile *profile);

/* Parts of the above. Free the text with g_free(). */

void report_run(const TextReport *report, const char *lead, const ProfileRun *run);
/* Says what the figures leave out: by the filters, and of plugprof's own work. */
void report_filters(const TextReport *report);
/* With "~" before an estimate. */
char *report_amount(const Profile *profile, int64_t amount, Metric metric);
char *report_function_name(const TextReport *report, const char *name);
/* STYLE_PLUGIN for a plugin's own code. */
Style report_site_style(const Selection *selection, uint32_t site);
/* Says that there is none of `metric`, and why. */
void report_nothing(const TextReport *report, Metric metric);
/* Says how many of `count` rows the limit hid, if any. */
void report_hidden_rows(const TextReport *report, guint count);

static inline guint report_shown_rows(const TextReport *report, guint count)
{
    return report->limit ? MIN(report->limit, count) : count;
}

#endif
