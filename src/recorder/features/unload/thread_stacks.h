/* Where the threads' stacks lie, and which part of each is in use. */
#ifndef PLUGPROF_RECORDER_FEATURES_UNLOAD_THREAD_STACKS_H
#define PLUGPROF_RECORDER_FEATURES_UNLOAD_THREAD_STACKS_H

#include "recorder/features/unload/memory.h"
#include "recorder/features/unload/process_check.h"

/* Frames grow down from `first_frame`; above it lie the thread's variables and descriptor. */
typedef struct {
    uint64_t lowest, first_frame, end;
    Thread *thread;                      /* NULL once it has ended */
    uint64_t live;                       /* where its live frames begin; 0 if that is not known */
    uint64_t serial;                     /* as in RESOURCE_THREAD; 0 for the main thread */
    uint64_t descriptor, descriptor_end; /* glibc's struct pthread */
} ThreadStack;

/* For the check's `thread_stacks`. The main thread's entry has no bounds. */
GHashTable *thread_stacks_new(void);

void thread_stacks_note_began(ProcessCheck *check, Thread *thread, const AgentNote *note);
/* glibc keeps the stack for a later thread. */
void thread_stacks_note_ended(ProcessCheck *check, uint64_t pthread);

/* Each ThreadStack that `memory` has, by address. `asker`'s live frames begin at `live_stack`.
 * With no `asker`, each `live` is 0. */
GArray *thread_stacks_find(ProcessCheck *check, Memory *memory, const Thread *asker,
                           uint64_t live_stack);
/* Searches such an array; NULL if no stack is there. */
const ThreadStack *thread_stack_at(const GArray *stacks, uint64_t address);

#endif
