/* The recorder's side of the timer sampler. Each agent samples its own threads, and leaves copies
 * of their stacks in the shared memory: see wire/samples.h. */
#ifndef PLUGPROF_RECORDER_SOURCES_TIMER_TIMER_H
#define PLUGPROF_RECORDER_SOURCES_TIMER_TIMER_H

#include "recorder/model/task.h"
#include "recorder/sources/agent/shared.h"
#include "recorder/sources/queue/events.h"

typedef struct Timer Timer;

/* Whether the kernel, and any seccomp filter of ours, let a host be sampled in this way. */
bool timer_is_safe(GError **error);

/* Before any agent joins. `queue` must outlive it. */
Timer *timer_start(const SamplerOptions *options, EventQueue *queue, GError **error);
void timer_free(Timer *timer);

/* For a process whose agent has got a key, or another shared file. Returns the period that it is to
 * sample itself with, in nanoseconds; 0, with a blind spot, if it cannot. */
uint64_t timer_admit(Timer *timer, const Process *process, bool has_timers);

/* Moves the finished samples into the queue, as a thread does every few milliseconds. Also tells of
 * threads that have started or ended, if that is due by `now`. */
void timer_advance(Timer *timer, Timestamp now);
void timer_set_paused(Timer *timer, bool paused);

#endif
