/* A verdict for people and for CI. */
#ifndef PLUGPROF_REPORT_VERDICT_FORMATS_H
#define PLUGPROF_REPORT_VERDICT_FORMATS_H

#include "profile/verdict/verdict.h"
#include "report/json.h"
#include "report/terminal.h"

/* The gravest findings of each plugin, lines for the plugins and the used suppressions, and a
 * closing line. The blind spots are left to the caller. */
void verdict_print(const Verdict *verdict, const Terminal *terminal);
/* One finding, as verdict_print() shows it, and always with its commands. */
void finding_print(const Verdict *verdict, const PluginVerdict *plugin, const Finding *finding,
                   const Terminal *terminal);

/* Each gives a new reference. */
json_t *json_of_verdict(const Verdict *verdict);
json_t *json_of_finding(const Verdict *verdict, const PluginVerdict *plugin,
                        const Finding *finding);
json_t *json_of_commands(const Finding *finding);

/* `failure` says how the host failed, or is NULL. */
void verdict_write_junit(const Verdict *verdict, const char *failure, FILE *out);
/* Source files under the folder `source_root` get paths relative to it. */
void verdict_write_sarif(const Verdict *verdict, const char *failure, const char *source_root,
                         FILE *out);

/* An entry in Valgrind's syntax for each error and warning that no baseline holds. */
void verdict_write_suppressions(const Verdict *verdict, FILE *out);

/* The memory that is lost or grows with no plugin on its stack. */
void unowned_print(const Verdict *verdict, const Terminal *terminal);
json_t *json_of_unowned(const Verdict *verdict);

#endif
