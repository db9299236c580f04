/* Reads the state of the process and its threads, as the values of wire/state.h. */
#ifndef PLUGPROF_AGENT_CHECK_STATE_VALUES_H
#define PLUGPROF_AGENT_CHECK_STATE_VALUES_H

#include <stddef.h>

#include "wire/state.h"

#define STATE_UNKNOWN UINT64_MAX

/* Once, before any reading that takes a system call. */
void state_read_prepare(void);

/* Sends the value's text too, if it has one. STATE_UNKNOWN if there is no such item, or if a filter
 * may forbid the system call. Not for the umask or the environment. Changes errno. */
uint64_t state_read(StateSort sort, uintptr_t item);
/* A plugin may have changed what could not be read. If a filter was the cause, that is a blind
 * spot. */
void state_note_unread(StateSort sort);

/* Without the signals that no call of libc's can block. */
uint64_t state_of_mask(uint64_t mask);
uint64_t state_hash(const char *bytes, size_t size);
/* Tells the recorder what `value` stands for, unless it has been told lately. Returns `value`. */
uint64_t state_describe(uint64_t value, const char *text);

#endif
