/* Tells the recorder how the state of the process and its threads changes: see wire/state.h.
 *
 * Changes are found by reading the state twice. A hook does so around the call that it forwards,
 * and so knows the stack. Whatever else makes a change is found by state_compare(), which runs
 * around constructors and dlclose, and as threads and the process end. Nothing is read until a
 * library has been opened. Nothing here takes a lock or changes errno. */
#ifndef PLUGPROF_AGENT_CHECK_STATE_H
#define PLUGPROF_AGENT_CHECK_STATE_H

#include "agent/check/state_values.h"
#include "agent/check/watch.h"

/* What runs on a thread, as far as that tells who makes a change that no hook sees. */
typedef struct {
    StateCause cause;
    uintptr_t place;
} StateSuspect;

/* Under the _init of a plugin. */
void state_start(void);
/* Whether a hook of the calling thread has anything to tell. */
bool state_is_watched(void);

/* Around a call that may change one item. `frame` is the hook's. */
uint64_t state_before(StateSort sort, uintptr_t item);
void state_after(StateSort sort, uintptr_t item, uint64_t before, const uintptr_t *frame);
/* In their place, for a call that gives both values by itself. */
void state_note_call(StateSort sort, uintptr_t item, uint64_t before, uint64_t after,
                     const uintptr_t *frame);
/* Sends a change. With no `frame`, the thread's suspect is named. */
void state_send(StateSort sort, uint64_t item, uint64_t before, uint64_t after,
                const uintptr_t *frame);

/* These look at everything; at what is the calling thread's own; and at what takes no system call.
 */
void state_compare(void);
void state_compare_thread(void);
void state_compare_float_mode(void);

/* Sets the calling thread's suspect, and returns the former one. */
StateSuspect state_suspect(StateSuspect suspect);

/* Before a fork and an exit: tell whether a plugin is behind it. */
void state_note_fork(const uintptr_t *frame);
void state_note_exit(const uintptr_t *frame);

#endif
