/* Probes in Windows code. They run the same handlers as any other, with these differences:
 *
 * - `leave` can read the arguments too, and `saved` lies on the stack, where nothing overwrites it.
 * - `enter` may change the first four arguments, and `leave` the result.
 * - `wants_return` is needed only if the probe does not say how many arguments its function takes.
 */
#ifndef PLUGPROF_AGENT_PROBES_WINDOWS_H
#define PLUGPROF_AGENT_PROBES_WINDOWS_H

#include "agent/probes/handler.h"

/* What a call keeps below its ProbeFrame. */
enum { PROBE_WINDOWS_EXTRA_WORDS = 10 };

/* An integer or pointer argument, from 0. */
static inline uintptr_t windows_argument(const ProbeFrame *frame, unsigned index)
{
    return *probe_frame_windows_argument(frame, index);
}

static inline void windows_set_argument(const ProbeFrame *frame, unsigned index, uintptr_t value)
{
    *probe_frame_windows_argument(frame, index) = value;
}

/* The result is the first of the registers. */
static inline void windows_set_result(const ProbeFrame *frame, uintptr_t value)
{
    *(uintptr_t *)&frame->registers = value;
}

/* The TEB's StackBase. */
static inline uintptr_t windows_stack_end(void)
{
    return windows_thread_block()[1];
}

/* Has the stubs of a Windows module enter the routines for that. */
void probes_windows_adopt(const ProbeModule *module, ProbePatch *patches, size_t count);

/* For probe_is_inside(). */
bool probes_windows_is_open(uintptr_t id);

#endif
