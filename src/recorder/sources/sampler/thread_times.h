/* Keeps each thread's time, and tells the sink what samples did not: CPU time that no sample stands
 * for, and with `wall` the time blocked. */
#ifndef PLUGPROF_RECORDER_SOURCES_SAMPLER_THREAD_TIMES_H
#define PLUGPROF_RECORDER_SOURCES_SAMPLER_THREAD_TIMES_H

#include "recorder/sources/queue/events.h"

typedef struct ThreadTimesTable ThreadTimesTable;

typedef enum {
    TIMES_FROM_SWITCHES,  /* events tell of each context switch */
    TIMES_FROM_SCHEDULER, /* its totals are read from /proc now and then */
    TIMES_FROM_SAMPLES, /* they tell all; only their sum is checked against the host's own total */
} TimesSource;

ThreadTimesTable *thread_times_new(const SamplerOptions *options, TimesSource source,
                                   const SamplerSink *sink, void *data);
void thread_times_free(ThreadTimesTable *times_table);

/* Takes every event, before the sink is told of it. */
void thread_times_note(ThreadTimesTable *times_table, const Event *event);
/* All events before `now` have been noted. Cheap unless something is due. */
void thread_times_advance(ThreadTimesTable *times_table, Timestamp now);

#endif
