#include "recorder/sources/sampler/sampler.h"

#include <errno.h>
#include <signal.h>
#include <sys/resource.h>
#include <sys/wait.h>

#include "recorder/os/refusal.h"
#include "recorder/sources/perf/perf.h"
#include "recorder/sources/perf/privilege.h"
#include "recorder/sources/ptrace/crash_capture.h"
#include "recorder/sources/ptrace/tracer.h"
#include "recorder/sources/queue/waiter.h"
#include "recorder/sources/sampler/exit_watcher.h"
#include "recorder/sources/sampler/thread_times.h"
#include "recorder/sources/timer/timer.h"

struct Sampler {
    SamplerOptions options;
    SamplerSink sink;
    void *data;
    EventQueue *queue;
    bool has_children;

    /* Any of these may be missing. A tracer beside another sampler is for crashes alone. */
    Perf *perf;
    Timer *timer;
    Tracer *tracer;
    bool tracer_samples;
    Waiter *reaper;                /* for a launched host that has no tracer */
    ExitWatcher *watcher;          /* beside perf events or timers, if there is no tracer */
    ThreadTimesTable *times_table; /* if samples are taken */
};

/* From any thread, and soon: the history of page faults is short. */
static void add_death(void *data, pid_t pid, int status)
{
    Sampler *sampler = data;
    const int signal = WIFSIGNALED(status) ? WTERMSIG(status) : 0;
    Event crash;

    if ((signal == SIGSEGV || signal == SIGBUS) && sampler->perf &&
        perf_find_fatal_fault(sampler->perf, pid, &crash)) {
        crash.at.time = clock_now();
        crash.crash.signal = signal;
        event_queue_add(sampler->queue, &crash);
    }
    event_queue_add(sampler->queue,
                    &(Event){ EVENT_REAPED, { pid, pid, clock_now() }, .status = status });
    event_queue_wake(sampler->queue);
}

static bool check_running_process(const SamplerOptions *options, GError **error)
{
    const long process = procfs_status_number(options->pid, "Tgid");

    if (options->pid <= 0 || kill(options->pid, 0) != 0) {
        refusal_of_process(options->pid, options->pid <= 0 ? ESRCH : errno, error);
        return false;
    }
    if (process > 0 && process != options->pid) {
        g_set_error(error, G_FILE_ERROR, G_FILE_ERROR_INVAL,
                    "%d is a thread, not a process; use -p %ld", options->pid, process);
        return false;
    }
    if (options->crash_dump && options->kind != SAMPLER_PTRACE) {
        g_set_error_literal(error, G_FILE_ERROR, G_FILE_ERROR_INVAL,
                            "--crash-dump needs ptrace, which is not attached to a running "
                            "process unasked; add --sampler ptrace");
        return false;
    }
    return true;
}

/* Each thread of the host can take several. The host, forked earlier, keeps its own limit. */
static void allow_many_descriptors(void)
{
    struct rlimit limit;

    if (getrlimit(RLIMIT_NOFILE, &limit) == 0) {
        limit.rlim_cur = limit.rlim_max;
        setrlimit(RLIMIT_NOFILE, &limit);
    }
}

static bool start_tracer(Sampler *sampler, unsigned frequency, GError **error)
{
    SamplerOptions options = sampler->options;

    options.frequency = frequency;
    sampler->tracer = tracer_start(&options, sampler->queue, error);
    sampler->tracer_samples = sampler->tracer && frequency;
    return sampler->tracer;
}

static bool start_timer(Sampler *sampler, GError **error)
{
    g_autoptr(GError) refusal = NULL;

    sampler->timer = timer_start(&sampler->options, sampler->queue, &refusal);
    if (refusal)
        g_set_error(error, refusal->domain, refusal->code,
                    "%s. --sampler ptrace can sample the host by stopping it", refusal->message);
    return sampler->timer;
}

static bool fall_back(Sampler *sampler, const GError *no_perf, char **notice, GError **error)
{
    g_autoptr(GError) no_timer = NULL;

    start_timer(sampler, &no_timer);
    if (!no_timer) {
        *notice = g_strdup_printf("sampling by timers inside the host: %s", no_perf->message);
        return true;
    }
    if (!sampler->options.may_go_without) {
        g_set_error(error, no_perf->domain, no_perf->code, "%s; and %s", no_perf->message,
                    no_timer->message);
        return false;
    }
    *notice =
        g_strdup_printf("there is no CPU data: %s; and %s", no_perf->message, no_timer->message);
    event_queue_add_blind_spot(sampler->queue,
                               &(BlindSpot){ BLIND_NO_SAMPLER, .message = *notice });
    return true;
}

static bool start_sampling(Sampler *sampler, char **notice, GError **error)
{
    const SamplerOptions *options = &sampler->options;
    g_autoptr(GError) no_perf = NULL;

    if (options->kind == SAMPLER_PTRACE)
        return !options->frequency || start_tracer(sampler, options->frequency, error);
    if (options->kind == SAMPLER_TIMER)
        return !options->frequency || start_timer(sampler, error);

    sampler->perf = perf_start(options, sampler->queue, &no_perf);
    if (sampler->perf || !options->frequency)
        return true;
    if (options->kind == SAMPLER_AUTO && (options->launched || !perf_is_allowed()))
        return fall_back(sampler, no_perf, notice, error);
    g_propagate_error(error, g_steal_pointer(&no_perf));
    return false;
}

static bool start_watching_deaths(Sampler *sampler, GError **error)
{
    static const WaiterClient reaper = { .changed = add_death, .only_reaps = true };
    const SamplerOptions *options = &sampler->options;

    if (options->crash_dump && !sampler->tracer && !start_tracer(sampler, 0, error)) {
        g_prefix_error(error, "--crash-dump cannot work: ");
        return false;
    }
    if (sampler->tracer)
        return true;
    if (sampler->perf || sampler->timer)
        sampler->watcher = exit_watcher_new(options, add_death, sampler);
    if (options->launched)
        sampler->reaper = waiter_start(&reaper, sampler, 0, sampler->queue, error);
    return sampler->reaper || !options->launched;
}

/* Tells what a running process had before we came. */
static void introduce(Sampler *sampler, pid_t pid, Timestamp time)
{
    g_autoptr(GArray) tids = procfs_threads(pid);

    event_queue_add(sampler->queue, &(Event){ EVENT_MAPPED, { pid, pid, time } });
    for (guint i = 0; tids && i < tids->len; i++) {
        const pid_t tid = g_array_index(tids, pid_t, i);
        char *name = procfs_thread_name(tid);

        if (name)
            event_queue_add(sampler->queue,
                            &(Event){ EVENT_RENAMED, { pid, tid, clock_now() }, .text = name });
    }
}

Sampler *sampler_start(const SamplerOptions *options, const SamplerSink *sink, void *data,
                       char **notice, GError **error)
{
    const Timestamp start = clock_now();
    g_autofree char *fallback = NULL;

    *notice = NULL;
    if ((!options->launched && !check_running_process(options, error)) ||
        (options->crash_dump && !crash_capture_check_dump_name(options->crash_dump, error)))
        return NULL;
    allow_many_descriptors();

    g_autoptr(Sampler) sampler = g_new(Sampler, 1);
    *sampler = (Sampler){ *options, *sink, data, event_queue_new(sink->wake, data),
                          .has_children = options->launched };
    if (!start_sampling(sampler, &fallback, error) || !start_watching_deaths(sampler, error))
        return NULL;

    /* Where the kernel gives no stack at a context switch, blocked threads are looked at. */
    SamplerOptions for_times = *options;
    for_times.activity = options->activity && sampler->perf && !perf_sees_kernel();
    const TimesSource source = sampler->perf    ? TIMES_FROM_SWITCHES
                               : sampler->timer ? TIMES_FROM_SCHEDULER
                                                : TIMES_FROM_SAMPLES;
    if (*sampler_name(sampler))
        sampler->times_table = thread_times_new(&for_times, source, &sampler->sink, data);
    if (!options->launched)
        introduce(sampler, options->pid, start);
    for (guint i = 0; options->children && i < options->children->len; i++)
        introduce(sampler, g_array_index(options->children, pid_t, i), start);
    *notice = g_steal_pointer(&fallback);
    return g_steal_pointer(&sampler);
}

static void stop_waiting(Sampler *sampler)
{
    event_queue_close(sampler->queue);
    g_clear_pointer(&sampler->tracer, tracer_free);
    g_clear_pointer(&sampler->reaper, waiter_free);
}

void sampler_free(Sampler *sampler)
{
    stop_waiting(sampler);
    g_clear_pointer(&sampler->perf, perf_free);
    g_clear_pointer(&sampler->timer, timer_free);
    g_clear_pointer(&sampler->watcher, exit_watcher_free);
    g_clear_pointer(&sampler->times_table, thread_times_free);
    event_queue_free(sampler->queue);
    g_free(sampler);
}

const char *sampler_name(const Sampler *sampler)
{
    if (sampler->tracer_samples)
        return "ptrace";
    if (sampler->timer)
        return "timer";
    return sampler->perf && sampler->options.frequency ? "perf" : "";
}

bool sampler_needs_agents(const Sampler *sampler)
{
    return sampler->timer;
}

/* The kernel looks at CPU timers at each tick, which is also the step of its coarse clock. */
uint64_t sampler_resolution(const Sampler *sampler)
{
    struct timespec tick = { 0 };

    if (sampler->timer)
        clock_getres(CLOCK_MONOTONIC_COARSE, &tick);
    return (uint64_t)tick.tv_nsec;
}

uint64_t sampler_admit(Sampler *sampler, const Process *process, bool has_timers)
{
    return sampler->timer ? timer_admit(sampler->timer, process, has_timers) : 0;
}

bool sampler_follows_processes(const Sampler *sampler)
{
    return sampler->perf || sampler->tracer_samples;
}

static void tell_activity(Sampler *sampler, const Event *event)
{
    static const ActivityKind kinds[] = {
        [EVENT_SCHEDULED] = ACTIVITY_SCHEDULED, [EVENT_PREEMPTED] = ACTIVITY_PREEMPTED,
        [EVENT_BLOCKED] = ACTIVITY_BLOCKED,     [EVENT_SWITCHES_LOST] = ACTIVITY_LOST,
        [EVENT_FAULT] = ACTIVITY_FAULT,         [EVENT_WAIT_STACK] = ACTIVITY_WAIT_STACK,
    };

    if (sampler->options.activity)
        SINK_CALL(&sampler->sink, activity, sampler->data, event->at, kinds[event->type],
                  event->stack_copy);
}

static void tell_sink(Sampler *sampler, const Event *event)
{
    const SamplerSink *sink = &sampler->sink;
    Event told = *event;

    switch (event->type) {
    case EVENT_SAMPLE:
        SINK_CALL(sink, sample, sampler->data, event->at, event->stack_copy, event->weight);
        break;
    case EVENT_SCHEDULED ... EVENT_WAIT_STACK:
        tell_activity(sampler, event);
        break;
    case EVENT_MAPPED:
        told.mapping.path = event->text;
        SINK_CALL(sink, mapped, sampler->data, event->at, event->text ? &told.mapping : NULL);
        break;
    case EVENT_STARTED:
        SINK_CALL(sink, started, sampler->data, event->at, event->parent);
        break;
    case EVENT_EXECUTED:
        SINK_CALL(sink, executed, sampler->data, event->at);
        SINK_CALL(sink, renamed, sampler->data, event->at, event->text);
        break;
    case EVENT_RENAMED:
        SINK_CALL(sink, renamed, sampler->data, event->at, event->text);
        break;
    case EVENT_THREAD_ENDED:
        SINK_CALL(sink, thread_ended, sampler->data, event->at);
        break;
    case EVENT_CRASHED:
        told.crash.dump = event->text;
        SINK_CALL(sink, crashed, sampler->data, event->at, event->stack_copy, &told.crash);
        break;
    case EVENT_LAST_STACK:
        SINK_CALL(sink, last_stack, sampler->data, event->at, event->stack_copy);
        break;
    case EVENT_JOB_STOPPED:
        SINK_CALL(sink, job_stopped, sampler->data, event->at, WSTOPSIG(event->status));
        break;
    case EVENT_REAPED:
        SINK_CALL(sink, reaped, sampler->data, event->at, event->status);
        break;
    case EVENT_BLIND_SPOT:
        told.blind_spot.message = event->text;
        SINK_CALL(sink, blind_spot, sampler->data, &told.blind_spot);
        break;
    default:
        break;
    }
}

static void follow_privileged_exec(Sampler *sampler, TaskMoment at)
{
    if (perf_watch_again(sampler->perf, at.pid)) {
        event_queue_add(sampler->queue, &(Event){ EVENT_EXECUTED, at, .text = g_strdup("") });
        introduce(sampler, at.pid, at.time);
    } else if (sampler->times_table) {
        event_queue_add_blind_spot(sampler->queue, &(BlindSpot){ BLIND_PRIVILEGED_PROCESS, 1 });
    }
}

static void handle_event(void *data, const Event *event)
{
    Sampler *sampler = data;

    if (event->type == EVENT_NO_CHILDREN)
        sampler->has_children = false;
    if (sampler->watcher && !exit_watcher_note(sampler->watcher, event))
        return;
    if (sampler->times_table)
        thread_times_note(sampler->times_table, event);
    tell_sink(sampler, event);
    if (sampler->perf && is_privileged_exec(event))
        follow_privileged_exec(sampler, event->at);
}

static void take_events(Sampler *sampler, Timestamp until)
{
    if (sampler->perf)
        perf_collect(sampler->perf);
    if (sampler->timer)
        timer_advance(sampler->timer, until);
    event_queue_take(sampler->queue, until, handle_event, sampler);
}

void sampler_drain(Sampler *sampler, Timestamp until)
{
    take_events(sampler, until);
    if (sampler->times_table)
        thread_times_advance(sampler->times_table, until);
    if (sampler->watcher)
        exit_watcher_check(sampler->watcher, until);
}

void sampler_finish(Sampler *sampler)
{
    stop_waiting(sampler);
    if (sampler->timer)
        timer_advance(sampler->timer, UINT64_MAX);
    if (sampler->perf)
        perf_stop(sampler->perf);
    sampler_set_paused(sampler, true);
    take_events(sampler, clock_now());
    if (sampler->watcher)
        exit_watcher_check(sampler->watcher, UINT64_MAX);
    take_events(sampler, clock_now());
}

void sampler_set_paused(Sampler *sampler, bool paused)
{
    if (paused == sampler->options.paused)
        return;
    sampler->options.paused = paused;

    /* Every sample falls between the two events. */
    if (!paused)
        event_queue_add(sampler->queue, &(Event){ EVENT_RESUMED, .at.time = clock_now() });
    if (sampler->perf)
        perf_set_paused(sampler->perf, paused);
    if (sampler->tracer)
        tracer_set_paused(sampler->tracer, paused);
    if (sampler->timer)
        timer_set_paused(sampler->timer, paused);
    if (paused)
        event_queue_add(sampler->queue, &(Event){ EVENT_PAUSED, .at.time = clock_now() });
}

bool sampler_has_children(const Sampler *sampler)
{
    return sampler->has_children;
}
