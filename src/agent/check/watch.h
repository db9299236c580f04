/* The shape of the hooks that watch resources. Nothing here changes errno. */
#ifndef PLUGPROF_AGENT_CHECK_WATCH_H
#define PLUGPROF_AGENT_CHECK_WATCH_H

#include "agent/core/thread.h"
#include "agent/hooks/hooks.h"
#include "wire/check.h"

bool watch_is_in_libc(const void *function);

/* False in the child of a vfork, whose descriptors and signal handlers are not its parent's. */
bool watch_is_own_process(void);

/* Sends a note, with the stack from the caller of `frame` unless that is NULL. */
void watch_send(const Note *note, const uintptr_t *frame);

#define WATCH_NOTE(frame, kind, ...) watch_send(&(Note){ kind, { __VA_ARGS__ } }, frame)

/* Hides a pointer to a block of ours from the scan, or brings it back. libc keeps the argument of a
 * callback long after the block is freed, and it would hold the next block at that address. */
static inline void *watch_disguise(const void *pointer)
{
    return (void *)~(uintptr_t)pointer;
}

/* A number that no other call returns. */
uintptr_t watch_serial(void);

#endif
