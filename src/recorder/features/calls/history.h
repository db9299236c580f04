/* What each thread has done lately, kept to explain a slow call once the agent has named it. */
#ifndef PLUGPROF_RECORDER_FEATURES_CALLS_HISTORY_H
#define PLUGPROF_RECORDER_FEATURES_CALLS_HISTORY_H

#include "recorder/features/observer.h"

typedef struct History History;

/* `measured` has the SlowCallKnowledge that the sampler supplies. */
History *history_new(Stacks *stacks, uint32_t measured);
void history_free(History *history);

void history_add(History *history, Thread *thread, const Activity *activity);
/* The latest thread that had this id, even if it has ended; or NULL. */
Thread *history_find_thread(const History *history, pid_t tid);
/* Forgets the threads that have ended. */
void history_sweep(History *history);

/* How long the thread was preempted between `start` and `end`, as far as is known. */
uint64_t history_preempted(const History *history, const Thread *thread, Timestamp start,
                           Timestamp end);

typedef struct {
    StackId stack;
    Weight weight;
} WeightedStack;

/* Fills in `blocked`, `preempted` and `faults`, adds to `known`, and returns a WeightedStack for
 * each place where the thread was sampled or blocked between `start` and `end`. */
GArray *history_explain(const History *history, const Thread *thread, Timestamp start,
                        Timestamp end, SlowCallRecord *record);

#endif
