/* What the commands that write a recording need from those that read one. */
#ifndef PLUGPROF_CLI_VIEW_VIEW_H
#define PLUGPROF_CLI_VIEW_VIEW_H

#include "cli/page_flags.h"

/* A few lines on standard error: what the recording holds, how the host ended, the blind spots, and
 * the command to type next. */
void view_print_summary(const char *path, bool was_running);

/* As `plugprof export -f html -o OUT RECORDING` does. */
bool view_write_html(const char *recording, const PageFlags *flags, const char *out,
                     GError **error);
/* The same for the profile of `verdict`, with that verdict. */
bool view_write_verdict_html(const Verdict *verdict, const PageFlags *flags, const char *out,
                             GError **error);

#endif
