/* What a sampler observes of a thread. */
#ifndef PLUGPROF_RECORDER_MODEL_SAMPLE_H
#define PLUGPROF_RECORDER_MODEL_SAMPLE_H

#include <signal.h>
#include <stdbool.h>
#include <sys/types.h>

#include "arch/registers.h"
#include "recorder/os/clock.h"

typedef enum { SAMPLER_AUTO, SAMPLER_PERF, SAMPLER_TIMER, SAMPLER_PTRACE } SamplerKind;

typedef struct {
    pid_t pid, tid;
    Timestamp time;
} TaskMoment;

/* A thread's registers and the top of its stack. */
typedef struct {
    RegisterValues registers;
    const uint8_t *stack; /* a copy, from sp upwards; may be short or empty */
    size_t stack_size;
    bool still; /* the thread has not run since, so its memory may be read past the copy */
    bool lacks_frame_pointer;          /* see arch/frame_pointer.h */
    uint64_t *recovered_frame_pointer; /* with that: kept from one walk to the next */
    bool has_strayed;                  /* a call has just led to its pc, where there is no code */
} StackCopy;

typedef struct {
    unsigned samples;
    uint64_t cpu, wait; /* nanoseconds */
} Weight;

/* What a thread does from moment to moment, which explains a slow call. */
typedef enum {
    ACTIVITY_SAMPLE,
    ACTIVITY_FAULT,      /* a page fault */
    ACTIVITY_PREEMPTED,  /* it left its CPU, and could have run on */
    ACTIVITY_BLOCKED,    /* it left its CPU to wait */
    ACTIVITY_WAIT_STACK, /* where it is while off its CPU; may come just before it leaves */
    ACTIVITY_SCHEDULED,
    ACTIVITY_LOST, /* some of these were lost, of any thread */
} ActivityKind;

typedef enum {
    CRASH_FAULT,    /* the thread's instruction failed */
    CRASH_RAISED,   /* the thread signalled itself, as abort() does */
    CRASH_SENT,     /* the thread may have nothing to do with it */
    CRASH_EXPECTED, /* no signal yet: the thread has removed the handler that it may be in */
} CrashCause;

typedef struct {
    int signal;
    bool has_address;
    uint64_t address;
    const char *dump; /* the core file that was written, or NULL */
    CrashCause cause;
    bool is_own;      /* the process sent the signal to itself */
    const char *name; /* of a Windows exception, interned; else NULL */
} Crash;

/* From the members of a siginfo_t. A protection fault comes as SI_KERNEL, and has no address. */
static inline Crash crash_of_signal(int signal, int code, uint64_t address)
{
    const bool has_address =
        (signal == SIGSEGV || signal == SIGBUS) && code > 0 && code != SI_KERNEL;
    const bool is_fault = code > 0 && signal != SIGQUIT && signal != SIGXCPU;

    return (Crash){ signal, has_address, has_address ? address : 0,
                    .cause = is_fault           ? CRASH_FAULT
                             : code == SI_TKILL ? CRASH_RAISED
                                                : CRASH_SENT };
}

#endif
