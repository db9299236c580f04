/* The threads of a run that has been stopped for good. */
#ifndef PLUGPROF_RECORDER_FEATURES_HANG_THREADS_H
#define PLUGPROF_RECORDER_FEATURES_HANG_THREADS_H

#include "recorder/features/hang/hang.h"
#include "recorder/os/thread_state.h"

typedef struct HungThread HungThread;
struct HungThread {
    Thread *thread;
    pid_t inner_tid; /* as its own pid namespace has it, and so as locks do */
    StackId stack;   /* empty if it could not be read */
    char state;      /* the letter of /proc/TID/stat, before we stopped it */
    bool is_in_call;
    BlockedState call;
    char *kernel_function; /* that it sleeps in, or NULL */

    /* These come from waits_find(). */
    char *doing;         /* "waits for the mutex `lock`" */
    HungThread *awaited; /* the one thread that can end its wait, or NULL */
    bool has_time_limit;
    bool owner_is_gone;  /* no thread is left to release its lock */
    Module *lock_module; /* the lock is a static of this one; or NULL */
    unsigned deadlock;   /* the number, from 1, of the cycle that it is part of; or 0 */
};

/* Stops the run, and returns each HungThread, process by process. Reports as a blind spot the
 * stacks that it could not take. */
GPtrArray *hung_threads_take(const HangContext *context);

#endif
