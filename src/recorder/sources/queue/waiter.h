/* The thread that calls wait(). The kernel ties a tracee to one thread, so it also traces. */
#ifndef PLUGPROF_RECORDER_SOURCES_QUEUE_WAITER_H
#define PLUGPROF_RECORDER_SOURCES_QUEUE_WAITER_H

#include "recorder/sources/queue/events.h"

typedef struct Waiter Waiter;

/* Called on the waiter's thread. All but `changed` may be NULL. */
typedef struct {
    bool (*begin)(void *data, GError **error);
    /* A child or a tracee has stopped or ended. */
    void (*changed)(void *data, pid_t tid, int status);
    /* Every `tick` nanoseconds, unless that is 0; and often once the waiter is to end. */
    void (*tick)(void *data);
    /* Asked over and over once the waiter is to end; it goes on until this returns true. */
    bool (*may_end)(void *data);
    /* It traces nothing, so `changed` is called for deaths alone. */
    bool only_reaps;
} WaiterClient;

/* Returns after `begin`, and fails if that does. Adds EVENT_JOB_STOPPED for each stop by
 * job control, and EVENT_NO_CHILDREN when no child is left. */
Waiter *waiter_start(const WaiterClient *client, void *data, uint64_t tick, EventQueue *queue,
                     GError **error);
/* Ends the thread, which releases its tracees without interrupting them. */
void waiter_free(Waiter *waiter);

#endif
