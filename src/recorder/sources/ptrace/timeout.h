/* A wait that fails with EINTR starts its timeout anew when it is made again. This finds that
 * timeout, so that a repair can end the wait itself. */
#ifndef PLUGPROF_RECORDER_SOURCES_PTRACE_TIMEOUT_H
#define PLUGPROF_RECORDER_SOURCES_PTRACE_TIMEOUT_H

#include "arch/stopped_call.h"

typedef struct {
    uint64_t length; /* in nanoseconds; 0 if the call has no timeout, or none that is known */
    int64_t result;  /* of the call, when it times out */
} CallTimeout;

CallTimeout call_timeout_of(pid_t tid, const Arch *arch, const StoppedCall *call);

#endif
