/* The values that threads have under deleted pthread keys. glibc leaves them in place, but no call
 * returns them and no destructor gets them, so they keep no block reachable. */
#ifndef PLUGPROF_RECORDER_FEATURES_UNLOAD_THREADS_THREAD_KEYS_H
#define PLUGPROF_RECORDER_FEATURES_UNLOAD_THREADS_THREAD_KEYS_H

#include "recorder/scan/memory.h"

typedef struct ThreadKeys ThreadKeys;

/* Adds the address of each such value of one thread to the set `dead`. */
void thread_keys_find_dead(const ThreadKeys *keys, MemoryReader *memory, uint64_t pthread,
                           GHashTable *dead);

/* The address of the thread's table of keys; 0 if no thread descriptor is at `pthread`. */
uint64_t thread_keys_find_groups(MemoryReader *memory, uint64_t pthread);

#endif
