/* Whether the calling thread is inside a probed allocator. What that takes from malloc or mmap is
 * its backing memory. Nothing here changes errno. */
#ifndef PLUGPROF_AGENT_HOOKS_ALLOCATORS_H
#define PLUGPROF_AGENT_HOOKS_ALLOCATORS_H

#include <stdbool.h>

#include "agent/core/thread.h"
#include "wire/pools.h"

/* The outermost open call. An allocator's functions call each other, and only that one counts. */
typedef struct {
    uintptr_t id; /* see probe_call_id(); 0 if there is none */
    AllocatorSignature signature;
    uintptr_t pool, address, size;
    const uintptr_t *result; /* where it will be, unless it is returned */
} AllocatorCall;

#pragma GCC visibility push(hidden)
extern __thread AllocatorCall allocator_call __attribute__((tls_model("initial-exec")));

/* Forgets a call that a throw or a longjmp has left. */
bool allocator_call_is_open(void);
/* The same by a walk from `frame`, which a stale word on the stack does not mislead. */
bool allocator_call_is_on_stack(Thread *thread, const uintptr_t *frame);
#pragma GCC visibility pop

static inline bool allocator_is_running(void)
{
    return UNLIKELY(allocator_call.id) && allocator_call_is_open();
}

#endif
