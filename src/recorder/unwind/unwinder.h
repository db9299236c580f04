/* Walks a stack copy of a thread, outside its process. */
#ifndef PLUGPROF_RECORDER_UNWIND_UNWINDER_H
#define PLUGPROF_RECORDER_UNWIND_UNWINDER_H

#include "recorder/model/sample.h"
#include "recorder/modules/address_space.h"

typedef struct {
    StackId stack;
    bool cut;              /* it stands under [truncated] */
    bool has_agent;        /* some frame was the agent's */
    uint64_t unknown_code; /* the address at which it ended, if no code is known there; else 0 */
    uint64_t signal_frame; /* where the innermost one has the interrupted sp; 0 if there is none */
    uint64_t windows_sp;   /* that of the Windows code which has called the Unix side; or 0 */
} Unwound;

/* The stack stands on `root`. The agent's frames are left out, or shown as [plugprof] at the leaf.
 */
Unwound unwind_stack_copy(Stacks *stacks, AddressSpace *space, const StackCopy *stack_copy,
                          Timestamp time, StackId root);
/* The same, on the thread's root at that time. A sample on the Unix side of a Windows process
 * stands on the stack that its agent has told of. */
Unwound unwind_thread(Stacks *stacks, Thread *thread, const StackCopy *stack_copy, Timestamp time);

#endif
