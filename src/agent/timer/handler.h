/* The timers, their signal and its handler.
 *
 * Each thread has timers on its own CPU clocks. The kernel raises their signal only on the way back
 * to user mode, so it never wakes a thread or cuts a transfer short. Nothing here changes errno, or
 * asks the host's seccomp filters: call it only while `sampling.is_on`, or to turn that on. */
#ifndef PLUGPROF_AGENT_TIMER_HANDLER_H
#define PLUGPROF_AGENT_TIMER_HANDLER_H

#include <signal.h>

#include "agent/hooks/signal_stack.h"
#include "agent/transport/link.h"

enum {
    /* glibc's SIGSETXID: a host can neither catch nor block it through libc. Unlike that of signal
     * 32, glibc's own handler for it returns, and runs on the alternate stack. */
    TIMER_SIGNAL = 33,
    NO_TIMER = -1,
};

/* The values are the kernel's. */
typedef enum { THREAD_CLOCK_USER = 1, THREAD_CLOCK_ALL = 2 } ThreadClock;

typedef struct {
    _Atomic pid_t tid;           /* 0 in a free entry; -1 while the thread is being created */
    int user_timer, full_timer;  /* at most one of them runs */
    _Atomic bool user_mode_only; /* a signal at the end of a system call could harm it */
    _Atomic bool has_unfit_stack;
    _Atomic bool has_unknown_stack; /* another thread has started its timer */
    unsigned filled_slot;           /* the sample slot that its handler has taken, plus one */
    uintptr_t stack_top;            /* above the outermost frame; 0 if unknown */
    char *signal_stack;             /* ours, which stays with the entry */
    stack_t host_stack; /* the alternate stack that the host has set; its size is 0 for none */
    void *(*routine)(void *);
    void *argument;
} SampledThread;

typedef struct {
    _Atomic bool is_on;
    _Atomic unsigned holds;
    _Atomic unsigned running_handlers;
    _Atomic bool host_has_stack_handlers; /* SA_ONSTACK ones, for signals other than faults */
    _Atomic uint32_t host_timer_signals;  /* those of the host's repeating interval timers */
    uint32_t generation;                  /* of the link, when the next three were set */
    uint64_t period;
    void *slots;
    unsigned slot_count;
    pid_t pid;
    _Atomic unsigned thread_count;
    SampledThread threads[MAX_CHANNELS];
} TimerSampling;

extern TimerSampling sampling __attribute__((visibility("hidden")));

/* Installs the handler, or puts it back in front of one that glibc has installed since. */
bool handler_install(void);

/* NO_TIMER on failure. It does not run yet. */
int handler_create_timer(const SampledThread *thread, ThreadClock clock);
void handler_delete_timers(SampledThread *thread);
/* Starts the timer that suits the thread now, if one does, and stops the other. */
void handler_set_timers(const SampledThread *thread);
void handler_stop_timers(const SampledThread *thread);

/* Notes what the kernel says of the thread's alternate stack, and whether the handler fits there.
 * If the thread has none, returns true and makes `stack` ours, for the caller to install. */
bool handler_examine_stack(SampledThread *thread, stack_t *stack);
/* Judges the noted stack again. */
void handler_judge_stack(SampledThread *thread);

#endif
