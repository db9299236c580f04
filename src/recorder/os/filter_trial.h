/* A seccomp filter cannot be read without privileges. But one that we have too, as everything in a
 * container does, can be tried out. */
#ifndef PLUGPROF_RECORDER_OS_FILTER_TRIAL_H
#define PLUGPROF_RECORDER_OS_FILTER_TRIAL_H

#include <stdbool.h>
#include <sys/types.h>

/* Whether `trial` returns true in a child of ours, and is not killed. True if we have no filter. */
bool filter_trial_passes(bool (*trial)(void));
/* Whether a trial speaks for the thread: it has no filter, or as many as we have. */
bool filter_trial_covers(pid_t tid);

#endif
