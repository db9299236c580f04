/* Watches a process tree through perf events: samples, context switches, mappings, forks, execs
 * and exits. The host is never stopped. */
#ifndef PLUGPROF_RECORDER_SOURCES_PERF_PERF_H
#define PLUGPROF_RECORDER_SOURCES_PERF_PERF_H

#include "recorder/sources/queue/events.h"

typedef struct Perf Perf;

/* `queue` must outlive it. A launched host is sampled from its exec on. */
Perf *perf_start(const SamplerOptions *options, EventQueue *queue, GError **error);
void perf_free(Perf *perf);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Perf, perf_free)

/* Moves all that the kernel has written into the queue. Makes no system call. A thread does the
 * same whenever a ring fills, so a busy caller loses nothing. */
void perf_collect(Perf *perf);
void perf_set_paused(Perf *perf, bool paused);
/* Like a pause, but for good: what follows it need not be told. */
void perf_stop(Perf *perf);
/* For a process whose events the kernel has taken away. False if that is not allowed. */
bool perf_watch_again(Perf *perf, pid_t pid);

/* The page fault that killed `pid`, as an EVENT_CRASHED, if there was one and `keeps_faults` was
 * set. Any thread may ask. */
bool perf_find_fatal_fault(Perf *perf, pid_t pid, Event *crash);

/* Whether this process may use perf events at all. */
bool perf_is_allowed(void);
/* Whether system calls are sampled too. */
bool perf_sees_kernel(void);
/* Whether locked memory was short, so that samples hold less of the stack than they could. */
bool perf_is_cramped(const Perf *perf);
/* Bytes of each CPU's ring of samples. */
size_t perf_ring_size(const Perf *perf);

#endif
