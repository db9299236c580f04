/* Works out who waits for whom, from each thread's futex call and glibc's locks in its memory. */
#ifndef PLUGPROF_RECORDER_FEATURES_HANG_WAITS_H
#define PLUGPROF_RECORDER_FEATURES_HANG_WAITS_H

#include "recorder/features/hang/threads.h"

/* Fills in the rest of each HungThread. */
void waits_find(const Stacks *stacks, GPtrArray *threads);

/* "thread 7 (worker)", and then what it does. Free both with g_free(). */
char *hung_thread_name(const HungThread *hung);
char *hung_thread_sentence(const HungThread *hung);

#endif
