/* What gperftools' two profilers share: calls that cannot return a reason, and variables. */
#ifndef PLUGPROF_AGENT_GPERFTOOLS_COMMON_H
#define PLUGPROF_AGENT_GPERFTOOLS_COMMON_H

#include <limits.h>

#include "agent/api/client.h"

/* Says on standard error what went wrong, unless that is only that the profiler was on or off. */
bool gperftools_call(Call *call);
/* The same for the result of a call that was made some other way. */
bool gperftools_complain(int code, const PlugprofError *error);

/* Whether it falls to this library to act on the variables of the profiler that has `function`: not
 * if gperftools itself is loaded. */
bool gperftools_is_replaced(const char *function);

/* The file that `variable` names, with _PID added if an ancestor has claimed it. False if none. */
bool gperftools_claim_name(const char *variable, char name[PATH_MAX]);

/* The signal that `variable` names, or 0. */
int gperftools_signal(const char *variable);
/* Has that signal make a call with no arguments. False if the host has a handler for it. */
bool gperftools_handle_signal(int number, MessageKind kind);

/* dlsym() that leaves no error behind for the host to find. */
void *gperftools_look_up(void *handle, const char *name);

#endif
