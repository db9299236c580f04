/* One traced thread, and what can be done to it at a stop. For the tracing thread alone. */
#ifndef PLUGPROF_RECORDER_SOURCES_PTRACE_TRACEE_H
#define PLUGPROF_RECORDER_SOURCES_PTRACE_TRACEE_H

#include <signal.h>
#include <sys/user.h>

#include "recorder/sources/queue/events.h"

/* A thread's times so far, in nanoseconds. */
typedef struct {
    uint64_t cpu;
    uint64_t off;   /* grows while it neither runs nor waits for a CPU */
    uint64_t turns; /* how often it was given a CPU */
} ThreadTimes;

typedef enum {
    TRACEE_IN_USER_CODE, /* the only place where an interrupt does no harm */
    TRACEE_IN_CALL,
    TRACEE_REWINDING, /* in a stand-in for the call that it will make again */
    TRACEE_ELSEWHERE, /* its calls are not followed, or job control has stopped it */
    TRACEE_ENDED,     /* but not reaped */
} TraceePlace;

typedef struct {
    pid_t pid, tid;
    TraceePlace place;
    bool interrupted; /* and the stop has not come yet */
    bool rewound;     /* and has not made the call again yet */
    bool doomed;      /* another thread of its process has a fatal signal */
    struct user_regs_struct registers;

    /* The meter's. */
    int times_file;
    ThreadTimes times;
    uint64_t user_cpu, call_cpu, wait; /* not told yet */
    uint64_t uninterrupted_cpu;        /* in user code, since the last interrupt */
    bool waited_long;                  /* its present call has been metered before */
    Timestamp metered, name_checked;
    char *name;
} Tracee;

Tracee *tracee_new(pid_t pid, pid_t tid);
void tracee_free(void *tracee);

TaskMoment tracee_now(const Tracee *tracee);
/* False if it was killed meanwhile. The functions below use the registers that this reads. */
bool tracee_read_registers(Tracee *tracee);
void tracee_interrupt(Tracee *tracee);

/* At a system call's entry, with an interrupt pending that would cut the call short: makes the
 * thread leave the kernel and enter it again. Its next stop needs tracee_finish_rewind(). */
void tracee_rewind(Tracee *tracee);
void tracee_finish_rewind(Tracee *tracee);

/* Whether its system call has just failed with EINTR. */
bool tracee_has_eintr(const Tracee *tracee);
/* Has that call made again, unless a signal handler runs first. */
void tracee_undo_eintr(Tracee *tracee);

typedef enum { EFFECT_NONE, EFFECT_CRASH, EFFECT_OTHER } SignalEffect;

/* A crash is the default action of a signal that dumps core. */
SignalEffect tracee_signal_effect(const Tracee *tracee, int signal);

#endif
