/* Patches the functions that the recorder has chosen. These calls may change errno. */
#ifndef PLUGPROF_AGENT_PROBES_INSTALL_H
#define PLUGPROF_AGENT_PROBES_INSTALL_H

#include "agent/core/thread.h"

/* In the load hook, once the recorder knows of the new modules; or when it asks for more. */
void probes_install(Thread *thread);
/* Whether the process's threads can run probes in Windows code. At first they cannot. */
void probes_allow_windows(bool is_allowed);
/* When the recording is over: puts the code back, if no other thread can be running it. */
void probes_remove_if_alone(void);
/* Frees what served a module that lay from `start` up to `end`, and has been unloaded. */
void probes_forget(uintptr_t start, uintptr_t end);

#endif
