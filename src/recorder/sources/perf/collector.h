/* Owns each CPU's perf rings, and turns what the kernel writes there into events of a queue. */
#ifndef PLUGPROF_RECORDER_SOURCES_PERF_COLLECTOR_H
#define PLUGPROF_RECORDER_SOURCES_PERF_COLLECTOR_H

#include "recorder/os/perf_ring.h"
#include "recorder/sources/queue/events.h"

typedef struct Collector Collector;

/* Bytes for each CPU. The rings are apart so that a flood of samples cannot cost a mapping. */
typedef struct {
    size_t samples; /* and context switches */
    size_t tasks;   /* mappings, names, forks and exits */
} RingSizes;

/* `cpus` holds the int number of each CPU. A sample stands for `period` nanoseconds; with 0 there
 * are no sample rings. NULL with errno set as by perf_ring_init(). */
Collector *collector_new(EventQueue *queue, uint64_t period, const GArray *cpus, RingSizes sizes);
void collector_free(Collector *collector);

/* The rings of the CPU at `index` in `cpus`, for events from perf_inherited_event(). */
const PerfRing *collector_sample_ring(const Collector *collector, guint index);
const PerfRing *collector_task_ring(const Collector *collector, guint index);
/* On this CPU, the samples of the event with this id are stacks at context switches. */
void collector_expect_waits(Collector *collector, guint index, uint64_t event);
/* A thread that starts while we attach can both inherit an event and be given one. From now on
 * only the first that samples it counts. */
void collector_expect_duplicates(Collector *collector);

/* From now on mappings, names, forks and exits count only if they come through the sample rings, or
 * only if they do not. While both kinds of event are open, none is missed and none comes twice. */
void collector_take_tasks_from_clocks(Collector *collector, bool from_clocks);

/* Empties the rings into the queue. */
void collector_collect(Collector *collector);
/* Starts a thread that does so whenever a ring fills. */
bool collector_start(Collector *collector, GError **error);

#endif
