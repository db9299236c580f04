/* The runtimes whose switches we set. */
#ifndef PLUGPROF_RECORDER_JIT_RUNTIMES_H
#define PLUGPROF_RECORDER_JIT_RUNTIMES_H

#include <stdbool.h>
#include <sys/types.h>

typedef struct Runtime Runtime;

/* The runtime that the module at `path` holds, or NULL. */
const Runtime *runtime_of_module(const char *path);
/* Whether its files in process `pid` come of our switches alone, and of none of the user's. */
bool runtime_files_are_ours(const Runtime *runtime, pid_t pid);
/* Whether it also leaves V8's log in the working folder. */
bool runtime_writes_isolate_logs(const Runtime *runtime);

#endif
