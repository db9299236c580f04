/* Finds where a memory fault killed a process, without tracing it and without a signal handler:
 * the kernel keeps a short history of the host's page faults, which is read after the death. */
#ifndef PLUGPROF_RECORDER_SOURCES_PERF_FAULT_HISTORY_H
#define PLUGPROF_RECORDER_SOURCES_PERF_FAULT_HISTORY_H

#include "recorder/os/perf_ring.h"
#include "recorder/sources/queue/events.h"

typedef struct Faults Faults;

/* `cpus` holds the int number of each CPU. NULL with errno set as by perf_ring_init(). */
Faults *faults_new(const GArray *cpus, size_t ring_size);
void faults_free(Faults *faults);

/* Watches a thread and its future descendants until the descriptors that this appends are closed.
 * False with errno set. */
bool faults_watch(Faults *faults, pid_t tid, GArray *descriptors);

/* Makes `crash` of the latest fault of `pid` that the kernel could not resolve, all but its signal
 * and time. False if there is none, as after a signal that was sent or a protection fault. */
bool faults_find_fatal(const Faults *faults, pid_t pid, Event *crash);

#endif
