/* Where the threads' stacks lie, and which part of each is in use. */
#ifndef PLUGPROF_RECORDER_FEATURES_UNLOAD_THREADS_THREAD_STACKS_H
#define PLUGPROF_RECORDER_FEATURES_UNLOAD_THREADS_THREAD_STACKS_H

#include "recorder/features/unload/process_check.h"
#include "recorder/scan/memory.h"

/* Frames grow down from `first_frame`; above it lie the thread's variables and descriptor. */
typedef struct {
    uint64_t lowest, end; /* 0 in the main thread's entry of the check's `thread_stacks` */
    uint64_t first_frame;
    Thread *thread;                      /* NULL once it has ended */
    uint64_t live;                       /* where its live frames begin; 0 if that is not known */
    uint64_t serial;                     /* as in RESOURCE_THREAD; 0 for the main thread */
    uint64_t descriptor, descriptor_end; /* glibc's struct pthread */
} ThreadStack;

/* Each ThreadStack that `memory` has, as sorted spans. `asker`'s live frames begin at `live_stack`.
 * With no `asker`, each `live` is 0. */
GArray *thread_stacks_find(ProcessCheck *check, MemoryReader *memory, const Thread *asker,
                           uint64_t live_stack);

/* 0 if the thread is running. */
uint64_t thread_blocked_stack_pointer(const Thread *thread);

#endif
