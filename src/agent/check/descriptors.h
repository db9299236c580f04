/* What other hooks tell of descriptors. */
#ifndef PLUGPROF_AGENT_CHECK_DESCRIPTORS_H
#define PLUGPROF_AGENT_CHECK_DESCRIPTORS_H

#include <stdbool.h>
#include <stdint.h>

/* After a call on `fd` has failed, with its errno still set. `frame` is the hook's. */
void descriptors_note_failure(int fd, bool is_close, const uintptr_t *frame);

#endif
