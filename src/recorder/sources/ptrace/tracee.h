/* One traced thread, and what can be done to it at a stop. For the tracing thread alone. */
#ifndef PLUGPROF_RECORDER_SOURCES_PTRACE_TRACEE_H
#define PLUGPROF_RECORDER_SOURCES_PTRACE_TRACEE_H

#include <signal.h>

#include "recorder/os/thread_state.h"
#include "recorder/sources/ptrace/repair.h"
#include "recorder/sources/queue/events.h"

typedef enum {
    TRACEE_ACTIVE,
    TRACEE_ELSEWHERE, /* job control has stopped it, or it has yet to run the host's program */
    TRACEE_ENDED,     /* but not reaped */
} TraceePlace;

/* What the meter keeps. Times are in nanoseconds. */
typedef struct {
    int schedstat_file, stat_file, call_file;
    Schedstat latest;
    uint64_t off;       /* the clock, less its time on a CPU or waiting for one */
    uint64_t cpu, wait; /* not told yet */
    bool has_run;       /* since it was last stopped, or seen to be blocked */
    bool has_blocked;   /* since it was last stopped */
    bool was_stopped;   /* since it was last given a CPU */
    unsigned idle_looks;
    StackCopy *blocked_at; /* in its present wait; or NULL */
    Timestamp name_checked;
    char *name;
} TraceeTimes;

typedef struct {
    pid_t pid, tid;
    TraceePlace place;
    bool interrupted; /* and the stop has not come yet */
    bool doomed;      /* another thread of its process has a fatal signal */
    Registers registers;
    Repair repair;
    TraceeTimes times;
} Tracee;

Tracee *tracee_new(pid_t pid, pid_t tid);
void tracee_free(void *tracee);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Tracee, tracee_free)
void tracee_close_files(Tracee *tracee);

TaskMoment tracee_now(const Tracee *tracee);
/* False if it was killed meanwhile. */
bool tracee_read_registers(Tracee *tracee);
void tracee_interrupt(Tracee *tracee);

typedef enum {
    EFFECT_NONE,
    EFFECT_CRASH, /* the default action of a signal that dumps core */
    EFFECT_OTHER,
    EFFECT_WITHHELD, /* a repair has raised it, and the host's own call would not have */
} SignalEffect;

/* As a mask of the kernel's. */
uint64_t tracee_ignored_signals(const Tracee *tracee);
SignalEffect tracee_signal_effect(const Tracee *tracee, int signal);

typedef enum {
    STOP_INTERRUPT, /* ours, a new thread's first stop, or the end of a stop by job control */
    STOP_JOB_CONTROL,
    STOP_SIGNAL,
    STOP_CALL, /* of a repair; needs PTRACE_O_TRACESYSGOOD */
    STOP_EVENT,
} StopKind;

StopKind stop_kind_of(int status);

/* Keeps a stop from showing in the thread's system call, unless the host would have had it anyway.
 * Needs the registers. Returns the effect of the signal, if there is one to deliver. */
SignalEffect tracee_repair(Tracee *tracee, int status, bool may_go_on);
/* What to resume the thread with, given the result of tracee_repair(). 0 for no signal. */
int stop_signal_to_deliver(int status, SignalEffect effect);

#endif
