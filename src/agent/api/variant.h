/* What differs between the preloaded agent (preloaded.c) and a library with no hooks (linked.c). */
#ifndef PLUGPROF_AGENT_API_VARIANT_H
#define PLUGPROF_AGENT_API_VARIANT_H

#include <stdbool.h>

/* Brackets each use of the agent's memory. False once the library has been unloaded. */
bool variant_enter(void);
void variant_leave(void);

/* Why no allocation can be seen, with the remedy; NULL if they can. With `certain`, also why some
 * may be missed. Once the agent has started. */
const char *variant_why_no_heap(bool certain);

#endif
