/* Finds what has changed in the environment, by whatever means. */
#ifndef PLUGPROF_AGENT_CHECK_ENVIRONMENT_H
#define PLUGPROF_AGENT_CHECK_ENVIRONMENT_H

#include <stdint.h>

/* Sends each change since the last call, with the stack from `frame` unless that is NULL. An entry
 * counts as the same while its address is, except for `rewritten`, which may be NULL. If another
 * thread is in here, it does nothing. Keeps errno. */
void environment_compare(const char *rewritten, const uintptr_t *frame);

#endif
