/* Has the state compared between a plugin's constructors, and after the last. */
#ifndef PLUGPROF_AGENT_CHECK_CONSTRUCTORS_H
#define PLUGPROF_AGENT_CHECK_CONSTRUCTORS_H

#include <link.h>
#include <stdbool.h>
#include <stdint.h>

/* For the library around `inside`, under its _init. Keeps errno. */
void constructors_watch(uintptr_t inside);

/* Whether the library has been loaded so often that its constructors and destructors are known. A
 * whole comparison takes about a hundred system calls, which a loop of loads is then spared. */
bool constructors_are_known(const struct link_map *library);

#endif
