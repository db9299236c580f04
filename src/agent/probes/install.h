/* Patches the functions that the recorder has chosen. Both calls change errno. */
#ifndef PLUGPROF_AGENT_PROBES_INSTALL_H
#define PLUGPROF_AGENT_PROBES_INSTALL_H

#include "agent/core/thread.h"

/* In the load hook, once the recorder knows of the new modules; or when it asks for more. */
void probes_install(Thread *thread);
/* Frees what served a module that lay from `start` up to `end`, and has been unloaded. */
void probes_forget(uintptr_t start, uintptr_t end);

#endif
