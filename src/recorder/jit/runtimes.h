/* The runtimes whose switches we set. */
#ifndef PLUGPROF_RECORDER_JIT_RUNTIMES_H
#define PLUGPROF_RECORDER_JIT_RUNTIMES_H

#include "recorder/jit/jit.h"

typedef enum { SWITCHED_BY_NOBODY, SWITCHED_BY_USER, SWITCHED_BY_US } SwitchedBy;

/* Who has asked it to name its code in process `pid`, of a host that was launched with `set`. */
SwitchedBy runtime_switched_by(const KnownHost *runtime, RuntimeSet set, pid_t pid);

#endif
