/* The recorder's helper threads. */
#ifndef PLUGPROF_RECORDER_OS_HELPER_THREAD_H
#define PLUGPROF_RECORDER_OS_HELPER_THREAD_H

#include <glib.h>
#include <signal.h>

/* Starts a thread with all signals blocked, so that the recorder's reach its main thread. */
static inline GThread *thread_start(const char *name, GThreadFunc run, void *data, GError **error)
{
    sigset_t all, before;

    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    GThread *thread = g_thread_try_new(name, run, data, error);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return thread;
}

#endif
