/* What the hook of an allocation or a free knows, for the checking agent, whose functions stand in
 * `real_heap` and have only the allocator's own parameters. Nothing here changes errno. */
#ifndef PLUGPROF_AGENT_HOOKS_HEAP_CALL_H
#define PLUGPROF_AGENT_HOOKS_HEAP_CALL_H

#include "agent/core/thread.h"
#include "wire/misuse.h"

typedef struct {
    Thread *thread; /* NULL in a call of the agent's own, or of the allocator's */
    uint32_t slot;  /* of the caller's stack, or NO_STACK_SLOT */
    CallFamily family;
} HeapCall;

/* An operator's word that the malloc of `key` bytes, or the free of `key`, is its own. */
typedef struct {
    CallFamily family; /* CALLS_UNKNOWN if there is none */
    uintptr_t key;
} OperatorCall;

#pragma GCC visibility push(hidden)
/* Whether those functions are in place, and whether frees have their stacks walked too. */
extern bool heap_is_checked;
extern _Atomic bool heap_calls_have_stacks;
/* Whether each call of operator new or delete is known to come through the agent. */
extern _Atomic bool heap_families_are_known;

extern __thread HeapCall heap_call __attribute__((tls_model("initial-exec")));
extern __thread OperatorCall operator_call __attribute__((tls_model("initial-exec")));

uint32_t heap_call_note(Thread *thread, uintptr_t key, const uintptr_t *frame);
#pragma GCC visibility pop

/* Before the real call. `key` is the size or the block. Returns the slot of the stack from `frame`,
 * or NO_STACK_SLOT if that was not walked. */
static inline uint32_t heap_call_begin(Thread *thread, uintptr_t key, const uintptr_t *frame)
{
    return UNLIKELY(heap_is_checked) && thread ? heap_call_note(thread, key, frame) : NO_STACK_SLOT;
}

/* Only the first taker gets it. One that a signal handler has come before gets an empty call. */
static inline HeapCall heap_call_take(void)
{
    const HeapCall call = heap_call;

    heap_call.thread = NULL;
    return call.thread && call.thread == self.levels[self.depth].thread
               ? call
               : (HeapCall){ NULL, NO_STACK_SLOT };
}

/* After the real call, which may not have taken it. */
static inline void heap_call_end(void)
{
    if (UNLIKELY(heap_is_checked))
        heap_call.thread = NULL;
}

#endif
