/* The moments of a verdict in a Windows process: after each FreeLibrary, and at exit. */
#ifndef PLUGPROF_AGENT_CHECK_WINDOWS_UNLOAD_H
#define PLUGPROF_AGENT_CHECK_WINDOWS_UNLOAD_H

#include <stdbool.h>

/* Whether the process has had its last verdict. Wine's server kills it if it takes long after that.
 */
bool windows_unload_has_ended(void);

#endif
