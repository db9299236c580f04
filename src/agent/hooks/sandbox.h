/* Lets the checking agent see what a host does through syscall(). */
#ifndef PLUGPROF_AGENT_HOOKS_SANDBOX_H
#define PLUGPROF_AGENT_HOOKS_SANDBOX_H

#include "agent/hooks/hooks.h"

OPTIONAL bool syscall_is_watched(long number);
/* Makes such a call. */
OPTIONAL long syscall_watch(long number, long a, long b, long c, long d, long e, long f);

#endif
