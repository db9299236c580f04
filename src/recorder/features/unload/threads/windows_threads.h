/* What a Windows thread has beside its Unix stack: the stack of its Windows code, its TEB, a stack
 * for signals, and its copies of each DLL's thread-local variables. */
#ifndef PLUGPROF_RECORDER_FEATURES_UNLOAD_THREADS_WINDOWS_THREADS_H
#define PLUGPROF_RECORDER_FEATURES_UNLOAD_THREADS_WINDOWS_THREADS_H

#include "recorder/features/unload/threads/thread_stacks.h"

/* Adds the first three to `stacks`, for thread_stacks_find(). */
void windows_threads_add_stacks(ProcessCheck *check, const MemoryReader *memory,
                                const Thread *asker, uint64_t live_stack, GArray *stacks);

/* For a DLL that is still mapped. */
void windows_threads_foreach_variables(ProcessCheck *check, const MemoryReader *memory,
                                       const Load *dll, void (*func)(ProcessCheck *, Block *));

#endif
