/* Lets the layers above take part in loads and unloads. */
#ifndef PLUGPROF_AGENT_HOOKS_LOADER_H
#define PLUGPROF_AGENT_HOOKS_LOADER_H

#include <stdint.h>

#include "agent/core/thread.h"
#include "agent/hooks/hooks.h"

/* After the notes of a load or unload. The recorder reads what led up to it while the old names
 * still hold, and opens a new module's file before any of its code has run. */
void loader_synchronise(Thread *thread, SyncCause cause);

/* Tells the recorder of libraries that had no _init. Takes the loader's lock. */
void loader_catch_up(void);

/* The load hook, given an address in the library whose _init is running. */
void loader_note_initialising(uintptr_t inside);

/* Tells a recorder that the call which it injected is about to return. */
void loader_count_remote_call(void);

/* Under each library's _init, given an address in it. The first comes before the recorder knows of
 * the library, with signals blocked and all hooks forwarding. The second comes after all that. */
TOPIC(void, library_loading, (uintptr_t inside));
TOPIC(void, library_initialising, (uintptr_t inside));

/* Stands in for `unload(handle)`. The caller's data and registers lie from `live_stack` up. */
TOPIC(int, library_closing, (int (*unload)(void *), void *handle, const uintptr_t *live_stack));

/* Inside that `unload`: the destructors have run, and the recorder has yet to be told. */
TOPIC(void, library_closed, (void));

/* For a function that has called __builtin_unwind_init(): the lowest of the registers that it
 * saved. What lies below may be stale. */
#define LIVE_STACK() ((const uintptr_t *)__builtin_frame_address(0) - ARCH_WORDS_BELOW_FRAME)

#endif
