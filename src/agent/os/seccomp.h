/* Copies of the seccomp filters that the host has installed, so that the agent can learn what one
 * of its own system calls would bring about without making it. A filter of any one thread counts
 * for all threads. Lock-free, and nothing here changes errno. */
#ifndef PLUGPROF_AGENT_OS_SECCOMP_H
#define PLUGPROF_AGENT_OS_SECCOMP_H

#include <linux/filter.h>
#include <stdbool.h>
#include <stdint.h>

typedef struct {
    long words[7]; /* the number, then the arguments */
} SystemCall;

typedef struct SeccompFilter SeccompFilter;

/* Before the host installs `program`. With NULL, or without memory for a copy, no call is allowed
 * any more. */
SeccompFilter *seccomp_add(const struct sock_fprog *program);
/* If the kernel has turned that filter down. */
void seccomp_remove(SeccompFilter *filter);

bool seccomp_has_filters(void);
/* Of those that the kernel has taken. */
unsigned seccomp_filter_count(void);
/* Whether every filter lets the call through. */
bool seccomp_allows(const SystemCall *call);
/* Whether the worst that any filter does is to fail the call with an error. */
bool seccomp_is_harmless(const SystemCall *call);

#endif
