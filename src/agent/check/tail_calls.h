/* Turns a plugin's tail calls to allocation functions into calls, so that its frame is on their
 * stacks. The recorder finds the jumps; see recorder/features/memory/tail_calls.c. */
#ifndef PLUGPROF_AGENT_CHECK_TAIL_CALLS_H
#define PLUGPROF_AGENT_CHECK_TAIL_CALLS_H

#include <stdint.h>

/* For the library around `inside`, under its _init: none of its code is running yet. */
void tail_calls_redirect(uintptr_t inside);
/* After a dlclose: frees the stubs of the libraries that are gone. */
void tail_calls_release(void);

#endif
