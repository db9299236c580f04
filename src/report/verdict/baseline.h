/* A baseline: an earlier verdict's JSON, whose findings and blind spots no longer fail a run. */
#ifndef PLUGPROF_REPORT_VERDICT_BASELINE_H
#define PLUGPROF_REPORT_VERDICT_BASELINE_H

#include "profile/verdict/verdict.h"
#include "report/json.h"
#include "report/terminal.h"

/* A new reference. People edit the file, so an error names the line or the member at fault. */
json_t *baseline_read(const char *path, GError **error);

/* Marks the known findings, takes them out of the counts, and fills in
 * `verdict->baseline`. `path` is only for messages. After a host's failure nothing counts as fixed.
 */
void baseline_apply(const json_t *baseline, const char *path, bool host_failed, Verdict *verdict);

/* How much is known, and what has been fixed. The verdict must have a baseline. */
void baseline_print(const Verdict *verdict, const Terminal *terminal);

#endif
