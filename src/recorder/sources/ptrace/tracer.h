/* Watches a process tree through ptrace. Signals, job control, forks and execs pass through.
 *
 * It always tells of crashes and deaths. With a frequency it is a whole sampler, which stops
 * only threads that are running. Where a stop lands in a system call, the call is repaired. */
#ifndef PLUGPROF_RECORDER_SOURCES_PTRACE_TRACER_H
#define PLUGPROF_RECORDER_SOURCES_PTRACE_TRACER_H

#include "recorder/sources/queue/events.h"

typedef struct Tracer Tracer;

/* It owns wait() from here on. */
Tracer *tracer_start(const SamplerOptions *options, EventQueue *queue, GError **error);
/* Adds the time not told yet, and lets the threads go without waking them. Close the queue
 * first. */
void tracer_free(Tracer *tracer);

/* Takes effect within a period. */
void tracer_set_paused(Tracer *tracer, bool paused);

#endif
