#include "recorder/sources/ptrace/tracer.h"

#include <errno.h>
#include <stdatomic.h>
#include <sys/ptrace.h>
#include <sys/wait.h>
#include <unistd.h>

#include "recorder/os/refusal.h"
#include "recorder/sources/ptrace/crash_capture.h"
#include "recorder/sources/ptrace/meter.h"
#include "recorder/sources/ptrace/new_code.h"
#include "recorder/sources/queue/waiter.h"

/* No PTRACE_O_EXITKILL: the host must outlive us. */
#define TRACE_OPTIONS                                                                         \
    (PTRACE_O_TRACESYSGOOD | PTRACE_O_TRACECLONE | PTRACE_O_TRACEFORK | PTRACE_O_TRACEVFORK | \
     PTRACE_O_TRACEEXEC | PTRACE_O_TRACEEXIT)
#define SYSTEM_CALL_STOP (SIGTRAP | 0x80)
#define PARTING_TIME (500 * MILLISECOND)

struct Tracer {
    SamplerOptions options;
    EventQueue *queue;
    Waiter *waiter;
    atomic_bool should_pause;

    /* The waiter thread's own. */
    GHashTable *tracees; /* by tid */
    Meter meter;
    CrashCapture capture;
    Timestamp parting_deadline; /* 0 until it is asked to end */
};

static bool is_sampling(const Tracer *tracer)
{
    return tracer->options.frequency;
}

static Tracee *find_tracee(const Tracer *tracer, pid_t tid)
{
    return g_hash_table_lookup(tracer->tracees, GINT_TO_POINTER(tid));
}

static Tracee *add_tracee(Tracer *tracer, pid_t pid, pid_t tid)
{
    Tracee *tracee = tracee_new(pid, tid);

    g_hash_table_insert(tracer->tracees, GINT_TO_POINTER(tid), tracee);
    if (is_sampling(tracer))
        meter_reset(&tracer->meter, tracee);
    return tracee;
}

/* A new thread's first stop and its parent's word of it come in either order; by the time of the
 * second, it may be gone again. */
static Tracee *adopt(Tracer *tracer, pid_t tid, const Tracee *parent)
{
    if (procfs_status_number(tid, "TracerPid") != gettid())
        return NULL;

    const pid_t pid = (pid_t)procfs_status_number(tid, "Tgid");
    Tracee *tracee = add_tracee(tracer, pid, tid);
    Event started = { EVENT_STARTED, tracee_now(tracee) };

    if (parent) {
        started.parent = tracee_now(parent);
    } else {
        const pid_t creator = pid == tid ? (pid_t)procfs_status_number(tid, "PPid") : pid;

        started.parent = (TaskMoment){ creator, creator, started.at.time };
    }
    if (is_sampling(tracer))
        event_queue_add(tracer->queue, &started);
    return tracee;
}

static void at_system_call(Tracer *tracer, Tracee *tracee, bool interrupted)
{
    if (tracee->place == TRACEE_IN_CALL) {
        tracee->place = TRACEE_IN_USER_CODE;
        new_code_of_call(tracee, tracer->queue);
        meter_in_call(&tracer->meter, tracee);
    } else if (interrupted) {
        meter_interrupted(&tracer->meter, tracee);
        tracee_rewind(tracee);
    } else {
        tracee->place = TRACEE_IN_CALL;
        meter_entered_call(&tracer->meter, tracee);
    }
}

/* An interrupt of ours, a new thread's first stop, or the end of a stop by job control. */
static void at_trap(Tracer *tracer, Tracee *tracee, bool interrupted)
{
    if (tracee_has_eintr(tracee))
        tracee_undo_eintr(tracee);
    tracee->place = TRACEE_IN_USER_CODE;
    if (interrupted && is_sampling(tracer))
        meter_interrupted(&tracer->meter, tracee);
}

static void at_signal(Tracer *tracer, Tracee *tracee, int signal)
{
    const SignalEffect effect = tracee_signal_effect(tracee, signal);

    tracee->place = TRACEE_IN_USER_CODE;
    /* The kernel wakes a traced thread even for a signal that it ignores. */
    if (effect == EFFECT_NONE && tracee_has_eintr(tracee))
        tracee_undo_eintr(tracee);
    else if (effect == EFFECT_CRASH)
        crash_capture_run(&tracer->capture, tracer->tracees, tracee);
}

static pid_t event_message(const Tracee *tracee)
{
    unsigned long message = 0;

    ptrace(PTRACE_GETEVENTMSG, tracee->tid, NULL, &message);
    return (pid_t)message;
}

static void at_fork(Tracer *tracer, Tracee *tracee)
{
    const pid_t child = event_message(tracee);

    if (!find_tracee(tracer, child))
        adopt(tracer, child, tracee);
}

static void end_thread(Tracer *tracer, Tracee *tracee)
{
    if (is_sampling(tracer) && tracee->place != TRACEE_ENDED) {
        meter_settle(&tracer->meter, tracee);
        event_queue_add(tracer->queue, &(Event){ EVENT_THREAD_ENDED, tracee_now(tracee) });
    }
    tracee->place = TRACEE_ENDED;
}

/* Whichever thread execs, it comes out with the main thread's id. */
static void at_exec(Tracer *tracer, Tracee *tracee)
{
    const pid_t former_tid = event_message(tracee);

    if (former_tid != tracee->tid)
        g_hash_table_remove(tracer->tracees, GINT_TO_POINTER(former_tid));
    tracee->place = TRACEE_IN_CALL;
    if (!is_sampling(tracer))
        return;

    char *name = procfs_thread_name(tracee->tid) ?: g_strdup("");
    event_queue_add(tracer->queue, &(Event){ EVENT_EXECUTED, tracee_now(tracee), .text = name });
    new_code_of_exec(tracee, tracer->queue);
    meter_reset(&tracer->meter, tracee);
}

/* Returns the signal to deliver. */
static int handle_stop(Tracer *tracer, Tracee *tracee, int event, int signal, bool interrupted)
{
    if (event == PTRACE_EVENT_STOP) {
        at_trap(tracer, tracee, interrupted);
    } else if (event == PTRACE_EVENT_EXEC) {
        at_exec(tracer, tracee);
    } else if (event == PTRACE_EVENT_EXIT) {
        end_thread(tracer, tracee);
    } else if (event) {
        /* It is within the call, even if we attached too late to see it begin. */
        tracee->place = TRACEE_IN_CALL;
        at_fork(tracer, tracee);
    } else if (signal == SYSTEM_CALL_STOP) {
        at_system_call(tracer, tracee, interrupted);
    } else {
        at_signal(tracer, tracee, signal);
        return signal;
    }
    return 0;
}

static void resume(const Tracer *tracer, Tracee *tracee, int signal)
{
    const bool follow_calls =
        is_sampling(tracer) && (!tracer->parting_deadline || tracee->place == TRACEE_REWINDING);

    if (!follow_calls && tracee->place != TRACEE_ENDED)
        tracee->place = TRACEE_ELSEWHERE;
    ptrace(follow_calls ? PTRACE_SYSCALL : PTRACE_CONT, tracee->tid, NULL, GINT_TO_POINTER(signal));
}

static void on_stop(Tracer *tracer, Tracee *tracee, int status)
{
    const int event = status >> 16;
    const int signal = WSTOPSIG(status);
    const bool interrupted = tracee->interrupted;
    int delivered = 0;

    /* A stop of any kind uses up an interrupt. */
    tracee->interrupted = false;
    tracee->rewound &= event == PTRACE_EVENT_STOP && signal == SIGTRAP;
    tracee->doomed &= event != PTRACE_EVENT_EXIT && event != PTRACE_EVENT_EXEC;
    if (tracee->doomed)
        return;
    if (event == PTRACE_EVENT_STOP && signal != SIGTRAP) {
        /* Job control has stopped it, and it stays so until SIGCONT. */
        tracee->place = TRACEE_ELSEWHERE;
        ptrace(PTRACE_LISTEN, tracee->tid, NULL, NULL);
        return;
    }

    if (tracee->place == TRACEE_REWINDING && signal == SYSTEM_CALL_STOP)
        tracee_finish_rewind(tracee);
    else if (tracee_read_registers(tracee))
        delivered = handle_stop(tracer, tracee, event, signal, interrupted);
    resume(tracer, tracee, delivered);
}

static void on_change(void *data, pid_t tid, int status)
{
    Tracer *tracer = data;
    Tracee *tracee = find_tracee(tracer, tid);

    if (WIFSTOPPED(status)) {
        tracee = tracee ? tracee : adopt(tracer, tid, NULL);
        if (tracee)
            on_stop(tracer, tracee, status);
        else
            ptrace(PTRACE_DETACH, tid, NULL, NULL);
    } else if (tracee) {
        /* An orphan's death comes a second time, to us as its parent; by then it is not known. */
        end_thread(tracer, tracee);
        if (tracee->pid == tid) {
            event_queue_add(tracer->queue,
                            &(Event){ EVENT_REAPED, tracee_now(tracee), .status = status });
            event_queue_wake(tracer->queue);
        }
        g_hash_table_remove(tracer->tracees, GINT_TO_POINTER(tid));
    }
}

static void set_meter_paused(Tracer *tracer, bool paused)
{
    GHashTableIter tracees;
    Tracee *tracee;

    if (tracer->meter.paused == paused)
        return;

    tracer->meter.paused = false;
    g_hash_table_iter_init(&tracees, tracer->tracees);
    while (g_hash_table_iter_next(&tracees, NULL, (void **)&tracee)) {
        if (tracee->place != TRACEE_ENDED)
            (paused ? meter_settle : meter_reset)(&tracer->meter, tracee);
    }
    tracer->meter.paused = paused;
}

/* With many threads a round of stops outlasts a period. Each must get on between two interrupts. */
static bool wants_interrupt(const Tracer *tracer, const Tracee *tracee, Timestamp now)
{
    if (tracee->place != TRACEE_IN_USER_CODE || tracee->interrupted || tracee->doomed ||
        tracee->rewound)
        return false;
    return tracer->parting_deadline || meter_is_due(&tracer->meter, tracee, now);
}

static void on_tick(void *data)
{
    Tracer *tracer = data;
    const Timestamp now = clock_now();
    GHashTableIter tracees;
    Tracee *tracee;

    if (!is_sampling(tracer))
        return;
    set_meter_paused(tracer, tracer->should_pause || tracer->parting_deadline);
    if (tracer->meter.paused && !tracer->parting_deadline)
        return;

    g_hash_table_iter_init(&tracees, tracer->tracees);
    while (g_hash_table_iter_next(&tracees, NULL, (void **)&tracee)) {
        if (wants_interrupt(tracer, tracee, now))
            tracee_interrupt(tracee);
        else if (tracee->place == TRACEE_IN_CALL)
            meter_in_long_call(&tracer->meter, tracee, now);
    }
}

static gboolean is_in_our_hands(void *tid, void *data, void *unused)
{
    const Tracee *tracee = data;

    (void)tid, (void)unused;
    return !tracee->doomed && (tracee->interrupted || tracee->place == TRACEE_REWINDING ||
                               tracee->place == TRACEE_IN_USER_CODE);
}

/* When a tracer ends, the kernel wakes its stopped tracees as if for a signal, which would cut
 * short a call that one was about to begin. So each thread in user code is stopped once more, and
 * then runs without stops. One that is within a call can only stop at its end, where no harm is
 * done. */
static bool may_end(void *data)
{
    Tracer *tracer = data;

    if (!tracer->parting_deadline) {
        tracer->parting_deadline = clock_now() + PARTING_TIME;
        on_tick(tracer);
    }
    return !g_hash_table_find(tracer->tracees, is_in_our_hands, NULL) ||
           clock_now() > tracer->parting_deadline;
}

/* Returns 0 or an errno value. */
static int seize(Tracer *tracer, pid_t tid)
{
    if (ptrace(PTRACE_SEIZE, tid, NULL, GINT_TO_POINTER(TRACE_OPTIONS)) != 0)
        return errno;

    Tracee *tracee = add_tracee(tracer, tracer->options.pid, tid);
    /* System calls can be traced only from a stop on. A launched host will stop at its exec. */
    if (is_sampling(tracer) && !tracer->options.launched)
        tracee_interrupt(tracee);
    return 0;
}

/* Threads that are not seized yet can start others, so look until none is new. One that refuses
 * while others do not has ended, or is ours already through its parent. */
static bool seize_all(void *data, GError **error)
{
    Tracer *tracer = data;
    int cause = ESRCH;
    guint seized_before;

    do {
        g_autoptr(GArray) tids = procfs_threads(tracer->options.pid);

        seized_before = g_hash_table_size(tracer->tracees);
        for (guint i = 0; tids && i < tids->len; i++) {
            if (!find_tracee(tracer, g_array_index(tids, pid_t, i)))
                cause = seize(tracer, g_array_index(tids, pid_t, i));
        }
    } while (g_hash_table_size(tracer->tracees) > seized_before);

    if (!seized_before)
        refusal_of_ptrace(tracer->options.pid, cause, error);
    return seized_before;
}

Tracer *tracer_start(const SamplerOptions *options, EventQueue *queue, GError **error)
{
    static const WaiterClient client = { seize_all, on_change, on_tick, may_end };

    if (options->frequency && !meter_is_supported(error))
        return NULL;

    Tracer *tracer = g_new0(Tracer, 1);
    tracer->options = *options;
    tracer->queue = queue;
    tracer->should_pause = options->paused;
    tracer->tracees = g_hash_table_new_full(NULL, NULL, NULL, tracee_free);
    tracer->meter = (Meter){ queue, options->frequency ? SECOND / options->frequency : 0,
                             options->wall, options->paused };
    tracer->capture = (CrashCapture){ queue, options->crash_dump };
    tracer->waiter = waiter_start(&client, tracer, tracer->meter.period, queue, error);
    if (!tracer->waiter)
        g_clear_pointer(&tracer, tracer_free);
    return tracer;
}

void tracer_free(Tracer *tracer)
{
    g_clear_pointer(&tracer->waiter, waiter_free);
    g_hash_table_unref(tracer->tracees);
    g_free(tracer);
}

void tracer_set_paused(Tracer *tracer, bool paused)
{
    tracer->should_pause = paused;
}
