#include "recorder/sources/queue/waiter.h"

#include <errno.h>
#include <stdatomic.h>
#include <sys/ptrace.h>
#include <sys/wait.h>
#include <unistd.h>

#include "recorder/os/helper_thread.h"

/* Only a signal can cut wait() short. It comes from a repeating timer, so one that arrives just
 * before the call is made up for by the next. */
#define TICK_SIGNAL (SIGRTMIN + 1)
#define ENDING_TICK (MILLISECOND / 5)

struct Waiter {
    const WaiterClient *client;
    void *data;
    EventQueue *queue;
    GThread *thread;
    GAsyncQueue *begun;
    GError *error;
    timer_t timer;
    bool has_timer;
    atomic_bool ending;
};

static _Thread_local volatile sig_atomic_t ticked;

static void note_tick(int signal)
{
    (void)signal;
    ticked = true;
}

static bool create_timer(Waiter *waiter, GError **error)
{
    struct sigevent delivery = { .sigev_notify = SIGEV_THREAD_ID, .sigev_signo = TICK_SIGNAL };
    sigset_t tick;

    delivery._sigev_un._tid = gettid();
    sigaction(TICK_SIGNAL, &(struct sigaction){ .sa_handler = note_tick }, NULL);
    sigemptyset(&tick);
    sigaddset(&tick, TICK_SIGNAL);
    pthread_sigmask(SIG_UNBLOCK, &tick, NULL);

    waiter->has_timer = timer_create(CLOCK_MONOTONIC, &delivery, &waiter->timer) == 0;
    if (!waiter->has_timer)
        g_set_error(error, G_FILE_ERROR, G_FILE_ERROR_FAILED,
                    "cannot create a timer: %s; raise `ulimit -i`", g_strerror(errno));
    return waiter->has_timer;
}

static void set_timer(Waiter *waiter, uint64_t interval)
{
    const struct timespec time = { (time_t)(interval / SECOND), (long)(interval % SECOND) };

    timer_settime(waiter->timer, 0, &(struct itimerspec){ time, time }, NULL);
}

typedef struct {
    pid_t tid;
    int status;
} Change;

/* Takes all that are ready: wait() favours the first in its list, and two busy tracees could keep
 * a third waiting for ever. False if no child is left. */
static bool wait_for_changes(int flags, GArray *changes)
{
    Change change;

    g_array_set_size(changes, 0);
    while ((change.tid = waitpid(-1, &change.status, flags | (changes->len ? WNOHANG : 0))) > 0)
        g_array_append_val(changes, change);
    return changes->len || errno != ECHILD;
}

static void report_change(Waiter *waiter, const Change *change)
{
    const int status = change->status;
    const bool is_job_stop =
        WIFSTOPPED(status) && (waiter->client->only_reaps ||
                               (status >> 16 == PTRACE_EVENT_STOP && WSTOPSIG(status) != SIGTRAP));

    if (!is_job_stop || !waiter->client->only_reaps)
        waiter->client->changed(waiter->data, change->tid, status);
    if (is_job_stop) {
        event_queue_add(waiter->queue, &(Event){ EVENT_JOB_STOPPED,
                                                 { change->tid, change->tid, clock_now() },
                                                 .status = status });
        event_queue_wake(waiter->queue);
    }
}

static void wait_for_all(Waiter *waiter)
{
    const WaiterClient *client = waiter->client;
    g_autoptr(GArray) changes = g_array_new(false, false, sizeof(Change));

    while (!waiter->ending || (client->may_end && !client->may_end(waiter->data))) {
        if (!wait_for_changes(__WALL | (client->only_reaps ? WUNTRACED : 0), changes)) {
            event_queue_add(waiter->queue, &(Event){ EVENT_NO_CHILDREN, .at.time = clock_now() });
            event_queue_wake(waiter->queue);
            return;
        }
        for (guint i = 0; i < changes->len; i++)
            report_change(waiter, &g_array_index(changes, Change, i));
        if (ticked && client->tick) {
            ticked = false;
            client->tick(waiter->data);
        }
    }
}

static void *run_waiter(void *data)
{
    Waiter *waiter = data;
    const bool begun =
        create_timer(waiter, &waiter->error) &&
        (!waiter->client->begin || waiter->client->begin(waiter->data, &waiter->error));

    g_async_queue_push(waiter->begun, waiter);
    if (begun)
        wait_for_all(waiter);
    return NULL;
}

Waiter *waiter_start(const WaiterClient *client, void *data, uint64_t tick, EventQueue *queue,
                     GError **error)
{
    struct sigaction on_child;
    Waiter *waiter = g_new(Waiter, 1);

    /* An inherited SIG_IGN would make the kernel throw the host's status away. */
    if (sigaction(SIGCHLD, NULL, &on_child) == 0 && on_child.sa_handler == SIG_IGN)
        (void)signal(SIGCHLD, SIG_DFL);

    *waiter = (Waiter){ client, data, queue, .begun = g_async_queue_new() };
    waiter->thread = thread_start("waiter", run_waiter, waiter, error);
    if (waiter->thread) {
        g_async_queue_pop(waiter->begun);
        if (!waiter->error) {
            set_timer(waiter, tick);
            return waiter;
        }
        g_propagate_error(error, waiter->error);
    }
    waiter_free(waiter);
    return NULL;
}

void waiter_free(Waiter *waiter)
{
    waiter->ending = true;
    if (waiter->has_timer)
        set_timer(waiter, ENDING_TICK);
    if (waiter->thread)
        g_thread_join(waiter->thread);
    if (waiter->has_timer)
        timer_delete(waiter->timer);
    g_async_queue_unref(waiter->begun);
    g_free(waiter);
}
