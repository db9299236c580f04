#include "recorder/sources/ptrace/tracer.h"

#include <errno.h>
#include <stdatomic.h>
#include <sys/ptrace.h>
#include <sys/wait.h>
#include <unistd.h>

#include "recorder/os/refusal.h"
#include "recorder/sources/ptrace/crash_capture.h"
#include "recorder/sources/ptrace/meter.h"
#include "recorder/sources/queue/waiter.h"

/* No PTRACE_O_EXITKILL: the host must outlive us. */
#define TRACE_OPTIONS                                                                         \
    (PTRACE_O_TRACESYSGOOD | PTRACE_O_TRACECLONE | PTRACE_O_TRACEFORK | PTRACE_O_TRACEVFORK | \
     PTRACE_O_TRACEEXEC | PTRACE_O_TRACEEXIT)
#define PARTING_TIME (2 * SECOND) /* for a transfer that is being continued */

enum { CROWD = 64 };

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
    tracee->place = TRACEE_ACTIVE;
    tracee->repair = (Repair){ REPAIR_NONE };
    if (!is_sampling(tracer))
        return;

    char *name = procfs_thread_name(tracee->tid) ?: g_strdup("");
    event_queue_add(tracer->queue, &(Event){ EVENT_EXECUTED, tracee_now(tracee), .text = name });
    code_watch_tell_all(meter_watch_of(&tracer->meter, tracee), tracee_now(tracee), tracer->queue);
    meter_reset(&tracer->meter, tracee);
}

static void at_event(Tracer *tracer, Tracee *tracee, int event)
{
    if (event == PTRACE_EVENT_EXEC)
        at_exec(tracer, tracee);
    else if (event == PTRACE_EVENT_EXIT)
        end_thread(tracer, tracee);
    else
        at_fork(tracer, tracee);
}

static void resume(const Tracee *tracee, int signal)
{
    ptrace(repair_follows_calls(&tracee->repair) ? PTRACE_SYSCALL : PTRACE_CONT, tracee->tid, NULL,
           GINT_TO_POINTER(signal));
}

static void sample_and_resume(Tracer *tracer, Tracee *tracee)
{
    const Meter *meter = &tracer->meter;
    Event sample = meter_sample(meter, tracee, &tracee->registers);
    CodeWatch *watch = meter_watch_of(meter, tracee);
    const bool stays = sample.stack_copy && code_watch_is_changing(watch);

    if (!stays)
        resume(tracee, 0);
    if (sample.stack_copy)
        code_watch_check(watch, tracee->tid, tracer->queue);
    sample.at.time = clock_now();
    if (sample.weight.cpu)
        event_queue_add(tracer->queue, &sample);
    if (stays)
        resume(tracee, 0);
}

static bool is_out_of_time(const Tracer *tracer)
{
    return tracer->parting_deadline && clock_now() > tracer->parting_deadline;
}

static void on_stop(Tracer *tracer, Tracee *tracee, int status)
{
    const StopKind kind = stop_kind_of(status);
    const int event = status >> 16;
    /* The end of a continued transfer is where that time was spent. */
    const bool is_sample = kind == STOP_INTERRUPT
                               ? tracee->interrupted
                               : kind == STOP_CALL && tracee->repair.state == REPAIR_IN_PART;

    /* A stop of any kind uses up an interrupt. */
    tracee->interrupted = false;
    tracee->doomed &= event != PTRACE_EVENT_EXIT && event != PTRACE_EVENT_EXEC;
    if (tracee->doomed)
        return;

    const bool has_registers = tracee_read_registers(tracee);
    const SignalEffect effect =
        has_registers ? tracee_repair(tracee, status, !is_out_of_time(tracer)) : EFFECT_NONE;
    if (effect == EFFECT_CRASH)
        crash_capture_run(&tracer->capture, tracer->tracees, tracee);
    if (kind == STOP_EVENT)
        at_event(tracer, tracee, event);
    else if (kind == STOP_JOB_CONTROL || kind == STOP_INTERRUPT)
        tracee->place = kind == STOP_INTERRUPT ? TRACEE_ACTIVE : TRACEE_ELSEWHERE;

    if (kind == STOP_JOB_CONTROL) /* it stays stopped until SIGCONT */
        ptrace(PTRACE_LISTEN, tracee->tid, NULL, NULL);
    else if (is_sample && has_registers && is_sampling(tracer) && !tracer->meter.paused)
        sample_and_resume(tracer, tracee);
    else
        resume(tracee, stop_signal_to_deliver(status, effect));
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
            g_hash_table_remove(tracer->meter.watches, GINT_TO_POINTER(tid));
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

static void on_tick(void *data)
{
    Tracer *tracer = data;
    GHashTableIter tracees;
    Tracee *tracee;

    if (!is_sampling(tracer))
        return;
    set_meter_paused(tracer, tracer->should_pause || tracer->parting_deadline);
    tracer->meter.is_crowded = g_hash_table_size(tracer->tracees) > CROWD;

    g_hash_table_iter_init(&tracees, tracer->tracees);
    while (!tracer->meter.paused && g_hash_table_iter_next(&tracees, NULL, (void **)&tracee))
        if (tracee->place == TRACEE_ACTIVE && !tracee->interrupted && !tracee->doomed &&
            meter_look(&tracer->meter, tracee) && !repair_follows_calls(&tracee->repair))
            tracee_interrupt(tracee);
}

/* A thread that is let go with an interrupt pending, or in a continued transfer, would see that. */
static bool may_end(void *data)
{
    Tracer *tracer = data;
    GHashTableIter tracees;
    Tracee *tracee;
    bool is_needed = false;

    if (!tracer->parting_deadline) {
        tracer->parting_deadline = clock_now() + PARTING_TIME;
        on_tick(tracer);
    }
    g_hash_table_iter_init(&tracees, tracer->tracees);
    while (g_hash_table_iter_next(&tracees, NULL, (void **)&tracee)) {
        if (tracee->doomed || tracee->place != TRACEE_ACTIVE)
            continue;
        if (repair_continues_transfer(&tracee->repair) && is_out_of_time(tracer))
            tracee_interrupt(tracee);
        is_needed |= tracee->interrupted || repair_continues_transfer(&tracee->repair);
    }
    return !is_needed || clock_now() > tracer->parting_deadline + PARTING_TIME;
}

/* Returns 0 or an errno value. */
static int seize(Tracer *tracer, pid_t pid, pid_t tid)
{
    if (ptrace(PTRACE_SEIZE, tid, NULL, GINT_TO_POINTER(TRACE_OPTIONS)) != 0)
        return errno;
    add_tracee(tracer, pid, tid)->place =
        tracer->options.launched ? TRACEE_ELSEWHERE : TRACEE_ACTIVE;
    return 0;
}

/* Threads that are not seized yet can start others, so look until none is new. One that refuses
 * while others do not has ended, or is ours already through its parent. */
static int seize_process(Tracer *tracer, pid_t pid)
{
    int cause = ESRCH;
    guint seized_before;

    do {
        g_autoptr(GArray) tids = procfs_threads(pid);

        seized_before = g_hash_table_size(tracer->tracees);
        for (guint i = 0; tids && i < tids->len; i++) {
            if (!find_tracee(tracer, g_array_index(tids, pid_t, i)))
                cause = seize(tracer, pid, g_array_index(tids, pid_t, i));
        }
    } while (g_hash_table_size(tracer->tracees) > seized_before);
    return cause;
}

static bool seize_all(void *data, GError **error)
{
    Tracer *tracer = data;
    const GArray *children = tracer->options.children;
    const int cause = seize_process(tracer, tracer->options.pid);

    if (!g_hash_table_size(tracer->tracees)) {
        refusal_of_ptrace(tracer->options.pid, cause, error);
        return false;
    }
    for (guint i = 0; children && i < children->len; i++)
        seize_process(tracer, g_array_index(children, pid_t, i));
    return true;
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
    tracer->meter =
        (Meter){ queue, options->frequency ? SECOND / options->frequency : 0, options->wall,
                 options->paused, g_hash_table_new_full(NULL, NULL, NULL, code_watch_free) };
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
    g_hash_table_unref(tracer->meter.watches);
    g_free(tracer);
}

void tracer_set_paused(Tracer *tracer, bool paused)
{
    tracer->should_pause = paused;
}
