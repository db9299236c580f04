/* The runtimes whose switches we set. */
#ifndef PLUGPROF_RECORDER_JIT_RUNTIMES_H
#define PLUGPROF_RECORDER_JIT_RUNTIMES_H

#include <stdbool.h>
#include <sys/types.h>

#include "recorder/jit/jit.h"

typedef struct Runtime Runtime;

/* The runtime that the module at `path` holds, or NULL. */
const Runtime *runtime_of_module(const char *path);
typedef enum { SWITCHED_BY_NOBODY, SWITCHED_BY_USER, SWITCHED_BY_US } SwitchedBy;

/* Who has asked it to name its code in process `pid`, of a host that was launched with `set`. */
SwitchedBy runtime_switched_by(const Runtime *runtime, RuntimeSet set, pid_t pid);
/* What is missed if nobody has, and how to get it; NULL if it is asked by default. */
const char *runtime_advice(const Runtime *runtime);
/* Whether it also leaves V8's log in the working folder. */
bool runtime_writes_isolate_logs(const Runtime *runtime);

#endif
