/* Keeps each thread's time from its context switches, and tells the sink what samples did not:
 * CPU time that no sample stands for, and with `wall` the time blocked. */
#ifndef PLUGPROF_RECORDER_SOURCES_SAMPLER_THREAD_TIMES_H
#define PLUGPROF_RECORDER_SOURCES_SAMPLER_THREAD_TIMES_H

#include "recorder/sources/queue/events.h"

typedef struct ThreadTimesTable ThreadTimesTable;

/* Without `has_switches` it only checks the sum of all samples against the host's own total. */
ThreadTimesTable *thread_times_new(const SamplerOptions *options, bool has_switches,
                                   const SamplerSink *sink, void *data);
void thread_times_free(ThreadTimesTable *times_table);

/* Takes every event, before the sink is told of it. */
void thread_times_note(ThreadTimesTable *times_table, const Event *event);
/* All events before `now` have been noted. Cheap unless something is due. */
void thread_times_advance(ThreadTimesTable *times_table, Timestamp now);

#endif
