/* Has the state compared between a plugin's constructors, and after the last. */
#ifndef PLUGPROF_AGENT_CHECK_CONSTRUCTORS_H
#define PLUGPROF_AGENT_CHECK_CONSTRUCTORS_H

#include <stdint.h>

/* For the library around `inside`, under its _init. Keeps errno. */
void constructors_watch(uintptr_t inside);

#endif
