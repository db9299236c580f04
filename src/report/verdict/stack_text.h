/* A finding's stack as lines of text, short enough to read. */
#ifndef PLUGPROF_REPORT_VERDICT_STACK_TEXT_H
#define PLUGPROF_REPORT_VERDICT_STACK_TEXT_H

#include "profile/verdict/verdict.h"
#include "report/terminal.h"

/* Prints nothing for an empty stack. A long one loses frames, but never the innermost of `plugin`.
 * A line marks each gap, and the end of a stack that stops short of its root. */
void stack_print(const Profile *profile, const PluginVerdict *plugin, FindingStackRecord labelled,
                 const Terminal *terminal);
/* Appends the same lines, to compare them with another stack's. */
void stack_append(const Profile *profile, const PluginVerdict *plugin, uint32_t stack,
                  GString *text);

#endif
