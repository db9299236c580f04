/* The perf events that the sampler asks for, and the layout of the records that they give. */
#ifndef PLUGPROF_RECORDER_SOURCES_PERF_RECORDS_H
#define PLUGPROF_RECORDER_SOURCES_PERF_RECORDS_H

#include <linux/perf_event.h>

#include "recorder/sources/queue/events.h"

/* An event that new threads and processes inherit. With a `stack_size`, its samples hold a
 * stack copy. Its records can be read with the functions below. */
struct perf_event_attr perf_inherited_event(unsigned config, unsigned stack_size);

/* How every sample begins. */
typedef struct {
    struct perf_event_header header;
    uint32_t pid, tid;
    uint64_t time;
    uint64_t address;
    uint64_t event; /* the id of the event that we opened, also if this one was inherited */
} PerfSample;

/* False if the sample has no user registers. The stack copy points into the record. */
bool perf_sample_stack_copy(const PerfSample *sample, StackCopy *stack_copy);

/* Decodes a mapping, name, fork, exit or context switch. False for other records. */
bool perf_record_decode(const struct perf_event_header *record, Event *event);
/* Where and when a record other than a sample was written. */
TaskMoment perf_record_moment(const struct perf_event_header *record);
/* How many records a PERF_RECORD_LOST stands for. */
uint64_t perf_record_lost_count(const struct perf_event_header *record);

#endif
