/* The hooks on memory mappings, as others use them. */
#ifndef PLUGPROF_AGENT_HOOKS_MAPPINGS_H
#define PLUGPROF_AGENT_HOOKS_MAPPINGS_H

#include "agent/os/system.h"

/* Once, soon after the agent has joined: what the host's malloc mapped for the agent's start. */
void mappings_announce_early(void);

/* With `frame`, the note tells of a new mapping, and has the stack from there. */
void mappings_send(uint32_t kind, const void *start, size_t size, uint32_t flags,
                   const uintptr_t *frame);

/* These come only in a process of Wine's. */
/* The start of a file has been mapped privately, at a fixed address. */
TOPIC(void, windows_file_mapped, (uintptr_t start, size_t size));
/* Memory has become executable. */
TOPIC(void, windows_code_protected, (uintptr_t start));
/* Around an unmapping, or a mapping that takes the place of what was there. */
TOPIC(void, windows_unmapping, (uintptr_t start, size_t size));
TOPIC(void, windows_unmapped, (uintptr_t start, size_t size));
/* Whether the thread is carrying out a Windows call whose probe tells the recorder of it. */
TOPIC(bool, windows_serves_caller, (void));

#endif
