/* A program of LLVM's that runs beside us, and answers lines with lines. Not thread-safe. */
#ifndef PLUGPROF_SYMBOLS_TOOL_H
#define PLUGPROF_SYMBOLS_TOOL_H

#include <glib.h>
#include <stdbool.h>
#include <sys/types.h>

typedef struct Tool Tool;

#define TOOL_REMEDY "Install it; on Debian it is in the package llvm"

/* Looks for it in PATH; NULL if it cannot be run. It inherits the `count` descriptors in `kept`,
 * under the same numbers. */
Tool *tool_start(const char *const *argv, const int *kept, unsigned count);
void tool_free(Tool *tool);

/* Sends text. A failure shows at the next tool_read_line(). */
G_GNUC_PRINTF(2, 3)
void tool_write(Tool *tool, const char *format, ...);
/* The next line of its output or errors, without the newline. NULL from the moment that it has
 * ended or has stopped answering. Free with g_free(). */
char *tool_read_line(Tool *tool);

/* Whether a child of ours is a tool, which ends only after we do. For any thread. */
bool is_tool(pid_t pid);

#endif
