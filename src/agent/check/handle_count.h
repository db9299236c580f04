/* How many handles to a library are open, which glibc knows and does not tell. */
#ifndef PLUGPROF_AGENT_CHECK_HANDLE_COUNT_H
#define PLUGPROF_AGENT_CHECK_HANDLE_COUNT_H

#include <link.h>

/* -1 if it cannot be found out. The first call takes the loader's lock and clears dlerror(). */
int handles_count(const struct link_map *library);

#endif
