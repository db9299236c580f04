/* Opening perf events, and reading the ring that the kernel writes their records to. */
#ifndef PLUGPROF_RECORDER_OS_PERF_RING_H
#define PLUGPROF_RECORDER_OS_PERF_RING_H

#include <linux/perf_event.h>
#include <stdbool.h>
#include <stddef.h>
#include <sys/types.h>

/* A software event on the recorder's clock that sees user mode alone. */
struct perf_event_attr perf_software_event(unsigned config);
/* A descriptor, or -1 with errno set. */
int perf_open(const struct perf_event_attr *attributes, pid_t tid, int cpu);

/* It belongs to an idle event of our own, so it outlives the threads that write to it. */
typedef struct {
    int descriptor; /* readable when a quarter of the ring has been written */
    int cpu;
    size_t size;
    struct perf_event_mmap_page *control; /* NULL if it is not open */
} PerfRing;

typedef enum {
    PERF_RING_QUEUE,   /* keeps the oldest records when full */
    PERF_RING_HISTORY, /* keeps the newest; for events with `write_backward` */
} PerfRingKind;

/* `size` is a power of two. False with errno set: ENOMEM where memory cannot be locked. */
bool perf_ring_init(PerfRing *ring, PerfRingKind kind, int cpu, size_t size);
void perf_ring_deinit(PerfRing *ring);

/* Opens an event on `tid` that writes to this ring. A descriptor, or -1 with errno set. */
int perf_ring_connect(const PerfRing *ring, const struct perf_event_attr *attributes, pid_t tid);

typedef void PerfRecordVisitor(void *data, const struct perf_event_header *record);

/* Visits and removes the records of a queue, oldest first. Makes no system call. */
void perf_ring_consume(PerfRing *ring, PerfRecordVisitor *visit, void *data);
/* Visits the records of a history, newest first. */
void perf_ring_look_back(const PerfRing *ring, PerfRecordVisitor *visit, void *data);

#endif
