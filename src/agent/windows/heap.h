/* The probes on the functions of Windows' heaps. Their blocks are recorded as malloc's are. */
#ifndef PLUGPROF_AGENT_WINDOWS_HEAP_H
#define PLUGPROF_AGENT_WINDOWS_HEAP_H

#include "agent/hooks/heap_call.h"
#include "agent/probes/windows.h"
#include "wire/windows.h"

/* The arguments that the functions on blocks have in common. */
enum { HEAP_ARGUMENT, HEAP_FLAGS_ARGUMENT, HEAP_BLOCK_ARGUMENT };

/* A call, from its entry to its return. */
typedef struct __attribute__((may_alias)) {
    uintptr_t hidden_block; /* the complement, which no search takes for a holder */
    size_t size;            /* as it was asked for */
    uint8_t action;         /* a WindowsAction */
    bool is_told;           /* the recorder knows of the free */
    uint64_t notes[2];      /* for the listeners below; 0 at first */
} WindowsHeapCall;

static inline char *windows_heap_block(const WindowsHeapCall *call)
{
    return (char *)~call->hidden_block;
}

static inline unsigned windows_heap_size_argument(const WindowsHeapCall *call)
{
    return call->action == WINDOWS_HEAP_RESIZE ? 3 : 2;
}

/* On return, for a free or a resize. A free returns a BOOLEAN, which is one byte. */
static inline bool windows_heap_has_failed(const ProbeFrame *frame, const WindowsHeapCall *call)
{
    return call->action == WINDOWS_HEAP_FREE ? !(uint8_t)probe_frame_result(frame)
                                             : !probe_frame_result(frame);
}

/* In the checking agent, also once the recorder has gone. They may change the arguments and the
 * result. */
TOPIC(void, windows_heap_entering,
      (const HeapCall *caller, const ProbeFrame *frame, WindowsHeapCall *call));
TOPIC(void, windows_heap_leaving, (const ProbeFrame *frame, const WindowsHeapCall *call));

/* Outside the agent. `frame` is for walk_stack(). */
TOPIC(void, windows_heap_created, (uintptr_t heap, const uintptr_t *frame));
TOPIC(void, windows_heap_destroying, (uintptr_t heap));
/* A heap that is being destroyed is about to release this memory. */
TOPIC(void, windows_heap_releasing, (uintptr_t start, size_t size));

/* For a probe's handler: whether the thread is inside a heap's function; inside HeapDestroy. */
bool windows_heap_is_running(void);
bool windows_heap_is_ending(void);

#endif
