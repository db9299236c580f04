/* What is done between a fatal signal's arrival at a traced thread and its delivery. */
#ifndef PLUGPROF_RECORDER_SOURCES_PTRACE_CRASH_CAPTURE_H
#define PLUGPROF_RECORDER_SOURCES_PTRACE_CRASH_CAPTURE_H

#include "recorder/sources/ptrace/tracee.h"

typedef struct {
    EventQueue *queue;
    const char *dump; /* the name for core files, where %p is the pid; or NULL */
    unsigned dumps_written;
} CrashCapture;

/* Refuses a name that no core could be written to, while it is not too late. */
bool crash_capture_check_dump_name(const char *dump, GError **error);

/* Stops the other threads of the victim's process for good, writes the core, and returns once the
 * sink has had the crash and every thread's stack. `tracees` holds all, by tid. */
void crash_capture_run(CrashCapture *capture, GHashTable *tracees, Tracee *victim);

#endif
