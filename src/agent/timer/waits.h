/* The calls that Linux does not restart once a handler has run, whatever its flags.
 *
 * When something else wakes a thread in one of them, such as job control or a signal that another
 * thread takes, the kernel makes the call again in silence. But if a timer has expired inside that
 * call, its handler runs first, and the call fails with EINTR. io_uring even raises the signal in
 * mid-call. A timer that counts user time alone never expires inside a call. So a thread changes to
 * that one before its first such call, and nothing needs repair. */
#ifndef PLUGPROF_AGENT_TIMER_WAITS_H
#define PLUGPROF_AGENT_TIMER_WAITS_H

#include "agent/os/system.h"

/* Whether the calling thread, or every thread, is sampled in user mode only from now on. */
extern __thread bool leaves_out_kernel __attribute__((visibility("hidden")));
extern _Atomic bool all_leave_out_kernel __attribute__((visibility("hidden")));

/* For the host's calls of syscall(): whether the next function must see one with this number. */
bool waits_watch_call(long number);
void waits_note_call(const SystemCall *call);

#endif
