/* Tells compiled callers from the code of a managed runtime.
 *
 * V8, Mono and the JVM note where their stack ends before they call native code. To walk the stack
 * later, they read the return address that the call has pushed there, and may rewrite it. Such code
 * is generated, so no unwind table covers it. */
#ifndef PLUGPROF_AGENT_PROBES_CALLERS_H
#define PLUGPROF_AGENT_PROBES_CALLERS_H

#include <stdbool.h>
#include <stdint.h>

/* For a call of `function`. No lock, no system call. It may change vector registers. */
bool caller_is_compiled(const void *return_address, const void *function);

/* Under the lock of the loader's list. `index` is the module's .eh_frame_hdr, or NULL. */
void callers_note_load(uintptr_t start, uintptr_t end, const void *index);
void callers_note_unload(uintptr_t start);

#endif
