/* Checks where a plugin's calls of memcpy, memset, strcpy and their kin write. That gives a bad
 * write its stack, and shows that the plugin made it when the block is the host's. Only a plugin's
 * own references are redirected, so the host's calls cost nothing. */
#ifndef PLUGPROF_AGENT_CHECK_COPIES_H
#define PLUGPROF_AGENT_CHECK_COPIES_H

#include <stdint.h>

/* Under the _init of the library at `inside`. */
void copies_redirect(uintptr_t inside);

#endif
