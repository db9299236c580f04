/* How Windows code calls the Linux code that stands in for its kernel. A dispatcher saves the
 * caller's registers in a frame on the thread's Linux stack, and goes on below that frame. */
#ifndef PLUGPROF_ARCH_DISPATCHER_H
#define PLUGPROF_ARCH_DISPATCHER_H

#include <stddef.h>

#include "arch/unwind.h"

/* Whether the function that starts with `code` is a dispatcher whose frame is of the known form. */
bool windows_is_dispatcher(const uint8_t *code, size_t size);
/* A place in `code` that may lie in the first instructions of a dispatcher, or NULL. */
const uint8_t *windows_search_dispatcher(const uint8_t *code, size_t size);

/* For a dispatcher whose stack pointer is `sp`: the caller's registers, if its frame were at the
 * place numbered `attempt`. The right place is the first that has a `pc` in Windows code. False if
 * there are no more places, or if this one cannot be read. */
bool windows_caller_of_dispatcher(UnwindWord sp, unsigned attempt, UnwindRead *read, void *memory,
                                  UnwindState *caller);

#endif
